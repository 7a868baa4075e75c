#include "transforms/vector.hpp"

#include "analysis/queries.hpp"
#include "support/stack.hpp"

#include <algorithm>

namespace tileroll {
namespace {

constexpr int nibbleBits = 4, entries = 1 << nibbleBits, wordBits = 32;

/// A vector of integers that can have only 16 values.
struct Nibble {
    /// Its low four bits tell them apart, and the others hold anything.
    Expr index;
    bool isSigned = false;
};

std::optional<std::int64_t> constantOf(const Expr& e) {
    return (e.op() == Op::Broadcast ? e.operand(0) : e).asInteger();
}

/// The count of a shift by a constant, or the mask of an And with one.
std::optional<std::int64_t> constantOperandOf(const Expr& e, Op op) {
    return e.op() == op && e.operands().size() == 2 ? constantOf(e.operand(1)) : std::nullopt;
}

std::optional<Nibble> nibbleOf(const Expr& e) {
    if (e.type().element != DataType::I32 || e.type().lanes < entries)
        return std::nullopt;
    if (constantOperandOf(e, Op::And) == entries - 1)
        return Nibble{e.operand(0)};
    const auto count = constantOperandOf(e, Op::ShiftRight);
    if (!count)
        return std::nullopt;
    const Expr& word = e.operand(0);
    const DataType source = (word.op() == Op::Cast ? word.operand(0) : word).type().element;
    if ((source == DataType::U8 || source == DataType::I8) && *count == nibbleBits)
        return Nibble{e, source == DataType::I8};
    if (*count != wordBits - nibbleBits)
        return std::nullopt;
    // A shift up and then down only extends the sign, which the table does.
    const auto up = constantOperandOf(word, Op::ShiftLeft);
    if (!up || *up < 0 || *up > *count)
        return Nibble{e, true};
    return Nibble{*up == *count ? word.operand(0)
                                : apply(Op::ShiftRight, {word.operand(0), integer(e.type(), *count - *up)}),
                  true};
}

class Tabulator {
public:
    /// Whether it is a float that varies from lane to lane only through one nibble, in more than a conversion.
    bool isTabular(const Expr& e) {
        return e.type().element == DataType::F32 && sourceOf(e) && sourceOf(e).type().lanes > 1 &&
               (e.op() != Op::Cast || e.operand(0) != sourceOf(e));
    }

    Expr lookUp(const Expr& e, Rewriter& others) {
        const Expr source = sourceOf(e);
        const Nibble nibble = *nibbleOf(source);
        std::vector<Expr> values;
        for (int n = 0; n < entries; ++n)
            values.push_back(integer(DataType::I32, nibble.isSigned && n >= entries / 2 ? n - entries : n));
        Rewriter table([&](const Expr& part, Rewriter&) {
            return part == source               ? apply(Op::Pack, values)
                   : part.op() == Op::Broadcast ? broadcast(part.operand(0), entries)
                   : part.type().lanes == 1     ? part
                                                : Expr();
        });
        return call(e.type(), "look_up", {table(e), others(nibble.index)});
    }

private:
    /// The one nibble that it varies by; a scalar if it does not vary; no expression if it varies by anything else.
    Expr sourceOf(const Expr& e) {
        if (stackIsLow())
            return onNewStack([&] { return sourceOf(e); });
        if (e.type().lanes == 1 || e.op() == Op::Broadcast)
            return 0;
        if (const auto known = sources_.find(e); known != sources_.end())
            return known->second;
        Expr source = nibbleOf(e) ? e : Expr();
        if (!source && !e.asVariable() && e.op() != Op::Pack && e.op() != Op::Permute && e.op() != Op::Call) {
            source = 0;
            for (const Expr& operand : e.operands())
                if (const Expr own = sourceOf(operand); source && own != Expr(0))
                    source = source == Expr(0) || source == own ? own : Expr();
        }
        return sources_[e] = source;
    }

    std::unordered_map<Expr, Expr> sources_;
};

class LookUpNibbles : public SiteTransform<OperationId> {
public:
    LookUpNibbles()
        : SiteTransform("look_up_nibbles", Need::Optimising, "paths that compute floats from 4-bit integers",
                        {.needs = {Property::Resolved}}) {}

private:
    std::vector<OperationId> find(const KernelGraph& graph) const override {
        std::vector<OperationId> found;
        if (!graph.machine.permutesLanes || graph.machine.vectorBytes < entries * sizeOf(DataType::F32))
            return found;
        Tabulator tabulator;
        for (const Path& path : graph.paths)
            if (std::ranges::any_of(arithmeticIn(graph, path.root), [&](auto& e) { return tabulator.isTabular(e); }))
                found.push_back(path.root);
        return found;
    }

    void change(KernelGraph& graph, const OperationId& root) const override {
        Tabulator tabulator;
        Rewriter rewriter(
            [&](const Expr& e, Rewriter& self) { return tabulator.isTabular(e) ? tabulator.lookUp(e, self) : Expr(); });
        graph.control.rewrite(root, rewriter);
    }
};

} // namespace

std::unique_ptr<Transform> makeLookUpNibbles() {
    return std::make_unique<LookUpNibbles>();
}

} // namespace tileroll
