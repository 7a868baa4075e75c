#include "transforms/product.hpp"

#include "transforms/product/product.hpp"

namespace tileroll {
namespace {

class ChainBounder {
public:
    ChainBounder(KernelGraph& graph, const Path& path)
        : graph_(graph), path_(path), product_(*path.product),
          loop_(graph.control.get<op::ForLoop>(product_.depthLoop)) {}

    void run() {
        const int period = product_.accurateSteps;
        const auto [totals, declare] = graph_.addTemporary({.name = "totals",
                                                            .role = Buffer::Role::Temporary,
                                                            .types = {graph_[product_.sums].type},
                                                            .shape = {{totalsNeeded()}}});
        totals_ = totals;
        graph_.control.insertBefore(product_.depthLoop, {declare});

        const Expr done = loop_.variable - loop_.begin;
        Block flush(graph_);
        forEachSum(graph_, flush, product_, [&](Block& body, const Expr& offset, int lanes) {
            moveToTotal(body, offset, lanes, less(period, done));
        });
        const Expr isDue = less(0, done) & equal(mod(done, period), 0);
        graph_.control.insertBefore(product_.multiplication,
                                    {graph_.control.add(op::Conditional{isDue}, flush.operations())});

        Block finish(graph_);
        forEachSum(graph_, finish, product_, [&](Block& body, const Expr& offset, int lanes) {
            const Expr rest = loadLanes(graph_, body, product_.sums, offset, lanes);
            body.store(product_.sums, loadLanes(graph_, body, totals_, inTotals(offset, lanes), lanes) + rest, offset);
        });
        graph_.control.insertAfter(
            product_.depthLoop,
            {graph_.control.add(op::Conditional{less(period, loop_.end - loop_.begin)}, finish.operations())});
    }

private:
    std::int64_t tileSize() const { return graph_[product_.sums].size * graph_.workgroupSize; }

    /// A tile's worth for each workgroup, and nothing unless some item is deep enough.
    Expr totalsNeeded() const {
        Expr steps = select(path_.chosen, atLargestSizes(graph_.extentOf(product_.depthLoop)), 0);
        if (steps.perItem())
            steps = apply(Op::ItemMax, {steps});
        const Expr workgroups = graph_.persistent ? min(graph_.tiles, workgroupLimit()) : graph_.tiles;
        return select(graph_.condition & less(product_.accurateSteps, steps), workgroups * tileSize(), 0);
    }

    Expr inTotals(const Expr& offset, int lanes) const {
        return graph_.coordinates.variable(graph_.workgroup) * tileSize() + offsetInWorkgroup(graph_, offset, lanes);
    }

    /// What the addition rounds away stays in the sum, as in Kahan's method.
    void moveToTotal(Block& body, const Expr& offset, int lanes, const Expr& hasTotal) {
        const Expr sum = loadLanes(graph_, body, product_.sums, offset, lanes);
        const Expr before = loadLanes(graph_, body, totals_, inTotals(offset, lanes), lanes);
        graph_.control.get<op::Load>(body.operations().back()).place.guard = hasTotal;
        const Expr total = before + sum;
        const Expr lost = before - total + sum;
        const Expr nothing = zero(sum.type());
        body.store(totals_, total, inTotals(offset, lanes));
        // NOLINTNEXTLINE(misc-redundant-expression): the difference is 0 only if the total is finite.
        body.store(product_.sums, select(equal(total - total, nothing), lost, nothing), offset);
    }

    KernelGraph& graph_;
    const Path& path_;
    const TiledProduct& product_;
    op::ForLoop loop_;
    StorageId totals_{};
};

class BoundProductChains : public SiteTransform<std::size_t> {
public:
    BoundProductChains()
        : SiteTransform("bound_product_chains", Need::Required, "products that may be deep",
                        {.needs = {Property::Distributed}, .precedes = {Property::Resolved}}) {}

private:
    std::vector<std::size_t> find(const KernelGraph& graph) const override {
        std::vector<std::size_t> found = pathsWithTiledProducts(graph);
        std::erase_if(found, [&](std::size_t path) {
            const TiledProduct& product = *graph.paths[path].product;
            return !isFloat(graph[product.sums].type) ||
                   lessEqual(graph.extentOf(product.depthLoop), product.accurateSteps).isTrue();
        });
        return found;
    }

    void change(KernelGraph& graph, const std::size_t& site) const override {
        ChainBounder(graph, graph.paths[site]).run();
    }
};

} // namespace

std::unique_ptr<Transform> makeBoundProductChains() {
    return std::make_unique<BoundProductChains>();
}

} // namespace tileroll
