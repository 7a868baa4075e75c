// Not yet stable.
//
// What transforms know of each other. None names another: each states the properties of a graph that it needs and those
// that it establishes, and may ask whether a later one will establish some property.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace tileroll {

/// Once established, a property holds to the end, and the verifier checks that it does.
enum class Property : std::uint8_t {
    /// A sum of products rounds once per term.
    MultiplyAddsFused,
    /// No Fold is inside another's terms.
    AttentionTiled,
    /// Every path that folds is tiled.
    ReductionsTiled,
    /// Every path is tiled, and directives can name its loops.
    Tiled,
    /// Every tile has a workgroup: no tile number dangles.
    Distributed,
    /// There is no Dot.
    DotsExpanded,
    /// No loop is parallel.
    WorkitemsMapped,
    /// No Fold is shared among work-items.
    FoldsCombined,
    /// There is no Fold.
    FoldsExpanded,
    /// Operations hold their own offsets and guards.
    Resolved,
    /// No loop is vectorised.
    Vectorised,
    /// Stores that can bypass the cache say when they should.
    StoresStreamed,
    /// No loop is unrolled.
    Unrolled,
    /// A path that keeps its rows in registers loads them once.
    LoadsReused,
    /// Single accesses that cover a run of memory are vectors.
    AccessesMerged,
    /// No path waits for its condition.
    PathsChosen,
    /// The kernel computes nothing that the host can.
    ParametersBound,
};

/// As a statement: "the indices are resolved".
std::string_view statementOf(Property property);

class Properties {
public:
    constexpr Properties(std::initializer_list<Property> members = {}) {
        for (const Property member : members)
            bits_ |= 1U << unsigned(member);
    }

    bool contains(Property property) const { return (bits_ >> unsigned(property) & 1U) != 0; }
    void insert(Properties others) { bits_ |= others.bits_; }
    std::vector<Property> members() const;

private:
    std::uint32_t bits_ = 0;
};

struct Contract {
    Properties needs{};
    /// It must run while none of these holds yet.
    Properties precedes{};
    /// They hold afterwards, also if it found nothing to do.
    Properties establishes{};
};

} // namespace tileroll
