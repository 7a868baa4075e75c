// A program cut into launches and sections, with every view and intermediate inlined. Nothing here knows the target.
//
//     y = x * rsqrt(mean(x * x, dim=1, keepdim=True))      section, axes i
//                                                            pass, axes j: a = x[i, j]; s = sum(a * a)
//                                                            pass, axes k: b = x[i, k]; y[i, k] = b * rsqrt(s / N)
//
// An axis is a Dimension variable from 0 to its extent - 1. The ids of Dimension and Local variables are unique in
// their section.
#pragma once

#include "program/program.hpp"

namespace tileroll {

/// One element of a buffer. Outside the buffer's shape, or where `condition` fails, a read gives 0 and a write does
/// nothing. An index may use earlier reads of its pass and results of earlier passes, clamped into the axis.
struct Access {
    int buffer;
    /// As stored, but U8 for Bool. A buffer with several types has an access for each, on condition of its TypeOf.
    DataType type;
    std::vector<Expr> index;
    Expr condition;
    bool operator==(const Access&) const = default;
};

struct Read {
    /// A Local of the access's type.
    Expr result;
    Access access;
    bool operator==(const Read&) const = default;
};

struct Write {
    Access access;
    /// Of the access's type.
    Expr value;
    /// It is combined with what the element holds, in the order of the pass's points.
    std::optional<ReduceKind> combine{};

    bool operator==(const Write&) const = default;
};

struct Reduction {
    /// A Local of type I32, I64, F32 or F64, for later passes.
    Expr result;
    ReduceKind kind;
    FoldState init;
    std::vector<Expr> terms;
    /// For a matrix product: the last term is cast(left) * cast(right), and these have the operands' rounded types.
    Expr left{};
    Expr right{};
    /// For a search: a Local that holds the result so far, which the pass's reads and the terms use.
    Expr soFar{};

    bool operator==(const Reduction&) const = default;
};

/// A fold along a pass's one axis, whose state the pass's writes use at every point.
struct RunningFold {
    /// Locals.
    FoldState results;
    ReduceKind kind;
    FoldState starts;
    FoldState terms;

    bool operator==(const RunningFold&) const = default;
};

/// A loop nest inside its section's. Its reads come first, and serve this pass alone.
struct Pass {
    std::vector<Expr> axes{};
    std::vector<Read> reads{};
    std::vector<Reduction> reductions{};
    std::vector<Write> writes{};
    std::vector<RunningFold> scans{};
    /// In a sort's first pass, the key of each point. In its second, a Local for the point whose key comes next.
    Expr key{};
    Expr sortedPlace{};
    /// In attention: passes of one product each, which come first at every point. Their right factors are the keys.
    std::vector<Pass> scores{};
    bool operator==(const Pass&) const = default;
};

struct Section {
    // A pass has reductions or writes, never both, and those with reductions come first.
    enum class Kind : std::uint8_t {
        /// One pass, with no axes of its own.
        Elementwise,
        /// One pass of reductions, of any length, and one of writes with no axes of its own.
        Reduction,
        /// Any passes. The launch's condition keeps them short enough for one workgroup.
        Rows,
        /// One pass with one product, and one of writes with no axes of its own.
        Product,
        /// One pass with scans and writes, after one that only reads their starts if there is a need.
        Scan,
        /// One pass with a key, and one of writes. Each has at most one axis.
        Sort,
        /// As Reduction, with one sum that looks at its result so far.
        Search,
        /// One pass of writes that combine. No two points of the section write the same element.
        Scatter,
        /// One pass along the keys, with scores, any reductions and at most one product, whose right factor is the
        /// values.
        /// Then one of writes with no axes of its own.
        Attention,
    };

    std::string name;
    Kind kind = Kind::Elementwise;
    bool perItem = false;
    std::vector<Expr> axes{};
    std::vector<Pass> passes{};
    /// What the section's DeviceSize variables hold, extents included. Each result is such a variable, an I64 in
    /// memory, at an index of `item_index` or of sizes. Every one has a plan-time upper bound.
    std::vector<Read> sizes{};
    bool operator==(const Section&) const = default;
};

inline bool multiplies(const Section& section) {
    return section.kind == Section::Kind::Product || section.kind == Section::Kind::Attention;
}

struct Launch {
    std::vector<Section> sections{};
    /// Plan time, and the same for all items. Where it fails, the launch is skipped.
    Expr condition;

    bool operator==(const Launch&) const = default;
};

struct Launches {
    /// The program's, then temporaries.
    std::vector<Buffer> buffers{};
    std::vector<Launch> launches{};
};

/// The most points in a pass, where several follow each other.
constexpr std::int64_t longestFusedRow = 65536;

/// A Dimension variable's extent.
Expr extentOf(const Expr& axis);

/// Shapes may come back in other terms that the program's requirements make equal. No pass of a Rows section that
/// runs has more than `longestRow` points. For `rowsToFill`, see program/chunks.hpp.
Launches cutIntoLaunches(const ir::Program& program, std::int64_t longestRow = longestFusedRow,
                         std::int64_t rowsToFill = 64, bool fusesAttention = true);

/// The temporaries and every loop nest, as indented text.
std::string toString(const Launches& launches);

} // namespace tileroll
