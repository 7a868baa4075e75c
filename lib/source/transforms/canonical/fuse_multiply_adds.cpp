#include "transforms/canonical.hpp"

#include <unordered_set>

namespace tileroll {
namespace {

class FuseMultiplyAdds : public Transform {
public:
    std::string name() const override { return "fuse_multiply_adds"; }

    Outcome stage(const KernelGraph& graph) override {
        reduced_.clear();
        for (const OperationId id : graph.control.all<op::Reduce>())
            reduced_.insert(graph.control.get<op::Reduce>(id).result);
        std::unordered_set<Expr> seen;
        bool found = false;
        for (const OperationId id : graph.control.descendants())
            for (const Expr& e : expressionsOf(graph.control[id]))
                walk(e, [&](const Expr& node) {
                    found = found || productIn(node).has_value();
                    return !found && seen.insert(node).second;
                });
        return {found, found ? "" : "no product is added to anything"};
    }

    void commit(KernelGraph& graph) override {
        Rewriter rewriter([this](const Expr& e, Rewriter& inner) { return fused(e, inner); });
        graph.control.rewrite(ControlGraph::root(), rewriter);
    }

private:
    /// Which operand of a sum or difference to fuse.
    std::optional<std::size_t> productIn(const Expr& e) const {
        if ((e.op() != Op::Add && e.op() != Op::Sub) || !isFloat(e.type().element) || e.operands().size() != 2)
            return std::nullopt;
        for (const std::size_t side : {0, 1}) {
            const Expr& product = e.operand(side);
            // a * b - amax(a * b) must be 0 at the maximum, not the product's rounding error.
            if (product.op() == Op::Mul && product.operands().size() == 2 && product.time() == Time::Kernel &&
                !reduced_.contains(e.operand(1 - side)))
                return side;
        }
        return std::nullopt;
    }

    Expr fused(const Expr& e, Rewriter& inner) const {
        const auto side = productIn(e);
        if (!side)
            return {};
        Expr factor = inner(e.operand(*side).operand(0));
        Expr addend = inner(e.operand(1 - *side));
        if (e.op() == Op::Sub)
            (*side == 0 ? addend : factor) = apply(Op::Neg, {*side == 0 ? addend : factor});
        return apply(Op::Fma, {factor, inner(e.operand(*side).operand(1)), addend});
    }

    std::unordered_set<Expr> reduced_;
};

} // namespace

std::unique_ptr<Transform> makeFuseMultiplyAdds() {
    return std::make_unique<FuseMultiplyAdds>();
}

} // namespace tileroll
