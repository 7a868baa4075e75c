#include "transforms/reduction.hpp"

#include "transforms/block.hpp"

#include <algorithm>

namespace tileroll {
namespace {

op::Fold plainFold(KernelGraph& graph, ReduceKind kind, const Expr& term) {
    return {.results = {graph.local(std::string(ruleOf(kind).name), term.type())},
            .kind = kind,
            .init = ruleOf(kind).init(term.type().element),
            .terms = {term}};
}

class FoldInTwoPasses : public SiteTransform<OperationId> {
public:
    FoldInTwoPasses()
        : SiteTransform("fold_in_two_passes", Need::Optimising, "folds of tuples",
                        {.needs = {Property::FoldsCombined}, .precedes = {Property::FoldsExpanded}}) {}

private:
    std::vector<OperationId> find(const KernelGraph& graph) const override {
        std::vector<OperationId> folds = graph.control.all<op::Fold>();
        std::erase_if(folds, [&](OperationId id) {
            const auto& fold = graph.control.get<op::Fold>(id);
            return !graph.machine.rereadsCheaply || fold.merges || !ruleOf(fold.kind).twoPasses;
        });
        return folds;
    }

    void change(KernelGraph& graph, const OperationId& id) const override {
        const op::Fold fold = graph.control.get<op::Fold>(id);
        const TwoPasses rule = ruleOf(fold.kind).twoPasses.value();
        const OperationId nest = reducingLoops(graph, id).front();
        Cloner firstPass(graph);
        graph.control.insertBefore(nest, {firstPass(nest)});
        op::Fold first = plainFold(graph, rule.first, firstPass(fold.terms.front()));
        for (const OperationId other : graph.control.all<op::Fold>(nest)) {
            if (other == id)
                continue;
            graph.control.replace(firstPass.copyOf(other), {});
            // The program may want the same, as a softmax does its maximum.
            const auto& wanted = graph.control.get<op::Fold>(other);
            if (wanted.kind == first.kind && wanted.terms.front() == fold.terms.front()) {
                first.results = wanted.results;
                first.init = wanted.init;
                graph.control.replace(other, {});
            }
        }
        const op::Fold second = plainFold(graph, rule.second, rule.secondTerm(fold.terms, first.results.front()));
        graph.control[firstPass.copyOf(id)] = first;
        graph.control[id] = second;
        const FoldState state = rule.state(first.results.front(), second.results.front());
        for (std::size_t part = 0; part < state.size(); ++part)
            graph.control.insertAfter(nest, {graph.control.add(op::Assign{fold.results[part], state[part]})});
    }
};

} // namespace

std::unique_ptr<Transform> makeFoldInTwoPasses() {
    return std::make_unique<FoldInTwoPasses>();
}

} // namespace tileroll
