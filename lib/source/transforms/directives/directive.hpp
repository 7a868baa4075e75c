// What the loop directives share: finding their loops in every path, and the rules that keep results the same.
#pragma once

#include <tileroll/unstable/directives.hpp>
#include <tileroll/unstable/loops.hpp>

namespace tileroll {

/// A directive's loops in one path, in the order in which it names them.
struct NamedLoops {
    std::size_t path;
    std::vector<OperationId> loops;

    OperationId loop() const { return loops.front(); }
};

class Directive : public Transform {
public:
    /// `text` is how a schedule would write it.
    Directive(std::string text, std::vector<std::string> loops);

    /// "split", and in a schedule "directive_2_split".
    std::string name() const final;
    void setNumber(int number) { number_ = number; }
    Outcome stage(const KernelGraph& graph) final;
    void commit(KernelGraph& graph) final;

    /// Those that `stage` found.
    const std::vector<NamedLoops>& sites() const { return sites_; }
    /// For when no path of any launch has its loops.
    [[noreturn]] void refuseAsUnknown(const std::vector<KernelGraph>& graphs) const;
    /// It leaves the loops as they are.
    bool isHint() const { return effect() == Effect::Hint; }

protected:
    enum class Effect : std::uint8_t { Hint, Reshape, Bind };
    virtual Effect effect() const { return Effect::Reshape; }
    /// Refuses the site, or returns.
    virtual void examine(const KernelGraph& graph, const NamedLoops& site) const = 0;
    virtual void change(KernelGraph& graph, const NamedLoops& site) const = 0;

    [[noreturn]] void refuse(std::string_view reason) const;
    /// `reason` goes on from the loop's name: "has one iteration".
    [[noreturn]] void refuse(const KernelGraph& graph, OperationId loop, std::string_view reason) const;
    void requireRange(std::string_view what, std::int64_t value, std::int64_t lowest, std::int64_t highest) const;

    /// The primitives can rebuild it: it starts at 0, and is neither the top loop nor a tiled product's.
    void requirePlain(const KernelGraph& graph, OperationId loop) const;
    /// Its iterations can run in any order.
    void requireOrderless(const KernelGraph& graph, OperationId loop) const;
    /// They can also run at once, in different places.
    void requireIndependent(const KernelGraph& graph, OperationId loop) const;
    /// Work-items still have a loop to share if they no longer share this one.
    void requireSpare(const KernelGraph& graph, OperationId loop) const;
    /// It will be a loop in the source, which one work-item runs in order.
    void requireSerial(const KernelGraph& graph, OperationId loop) const;
    /// It has a constant extent, and writing it out keeps the kernel to a size that compilers can take.
    void requireShort(const KernelGraph& graph, OperationId loop) const;

private:
    std::string text_;
    std::vector<std::string> names_;
    int number_ = 0;
    std::vector<NamedLoops> sites_;
};

std::shared_ptr<Directive> parseDirective(std::string_view text);

/// Whether work-items or workgroups exchange something in it.
bool isMeetingPlace(const KernelGraph& graph, OperationId loop);
/// The loops that are perfectly nested with this one, itself included, outermost first. The top loop is not among them.
std::vector<OperationId> nestAround(const KernelGraph& graph, OperationId loop);
/// Splits with a guard for any remainder, and names the parts after the loop.
SplitLoops splitNamed(KernelGraph& graph, const Path& path, OperationId loop, std::int64_t factor,
                      Suffixes suffixes = {});

} // namespace tileroll
