#include "transforms/canonical.hpp"

namespace tileroll {
namespace {

class FuseMultiplyAdds : public SiteTransform<OperationId> {
public:
    FuseMultiplyAdds()
        : SiteTransform("fuse_multiply_adds", Need::Optimising, "sums of products",
                        {.precedes = {Property::FoldsExpanded}, .establishes = {Property::MultiplyAddsFused}}) {}

private:
    std::vector<OperationId> find(const KernelGraph& graph) const override {
        std::vector<OperationId> found = graph.control.all<op::Fold>();
        std::erase_if(found, [&](OperationId id) {
            const auto& fold = graph.control.get<op::Fold>(id);
            const Expr& term = fold.terms.front();
            return fold.kind != ReduceKind::Sum || !isFloat(term.type().element) || term.op() != Op::Mul;
        });
        return found;
    }

    void change(KernelGraph& graph, const OperationId& id) const override {
        graph.control.get<op::Fold>(id).fusesProduct = true;
    }
};

} // namespace

std::unique_ptr<Transform> makeFuseMultiplyAdds() {
    return std::make_unique<FuseMultiplyAdds>();
}

} // namespace tileroll
