#include <tileroll/unstable/control_graph.hpp>

#include "support/check.hpp"

#include <algorithm>

namespace tileroll {

void forEachExpr(Operation& operation, const std::function<void(Expr&)>& visit) {
    const auto each = [&](auto&... slots) { ((slots ? visit(slots) : void()), ...); };
    if (op::Place* place = placeOf(operation))
        each(place->offset, place->guard, place->firstLane, place->endLane);
    std::visit(
        Overloaded{
            [&](op::ForLoop& o) { each(o.begin, o.end, o.step); }, [&](op::Conditional& o) { each(o.condition); },
            [&](op::Leave& o) { each(o.condition); }, [&](op::Declare& o) { each(o.base); },
            [&](op::Assign& o) { each(o.value); }, [&](op::Store& o) { each(o.value, o.streaming); },
            [&](op::Shuffle& o) { each(o.value, o.mask); },
            [&](op::Fold& o) {
                std::ranges::for_each(o.terms, each);
                each(o.left, o.right, o.workitems, o.workitemStride);
            },
            [&](op::Atomic& o) { each(o.value); }, [&](op::Update& o) { each(o.value, o.row); },
            [&](op::Scan& o) {
                std::ranges::for_each(o.starts, each);
                std::ranges::for_each(o.terms, each);
            },
            [&](op::Dot& o) { each(o.rows, o.columns, o.depth, o.adds, o.sums.origin, o.left.origin, o.right.origin); },
            [&](op::Copy& o) { each(o.source.offset, o.source.guard); }, [&](op::SortKey& o) { each(o.key); },
            [&](op::Search& o) { each(o.starts, o.count, o.position, o.hint); }, [](auto&) {}},
        operation);
}

std::vector<Expr> expressionsOf(const Operation& operation) {
    std::vector<Expr> found;
    Operation copy = operation;
    forEachExpr(copy, [&](Expr& e) { found.push_back(e); });
    return found;
}

Expr resultOf(const Operation& operation) {
    return std::visit(
        [](const auto& o) {
            if constexpr (requires { o.result; })
                return o.result;
            else if constexpr (requires { o.variable; })
                return o.variable;
            else
                return Expr();
        },
        operation);
}

std::vector<Expr> resultsOf(const Operation& operation) {
    if (const auto* fold = std::get_if<op::Fold>(&operation))
        return fold->results;
    if (const auto* scan = std::get_if<op::Scan>(&operation))
        return scan->results;
    const Expr result = resultOf(operation);
    return result ? std::vector{result} : std::vector<Expr>();
}

FoldState advance(const op::Fold& fold, const FoldState& state) {
    const Expr& term = fold.terms.front();
    if (fold.fusesProduct && term.op() == Op::Mul)
        return {multiplyAdd(term.operand(0), term.operand(1), state.front())};
    const FoldRule& rule = ruleOf(fold.kind);
    return (fold.merges ? rule.merge : rule.step)(state, fold.terms);
}

op::Place* placeOf(Operation& operation) {
    return std::visit(
        [](auto& o) -> op::Place* {
            if constexpr (requires { o.place; })
                return &o.place;
            else
                return nullptr;
        },
        operation);
}

const op::Place* placeOf(const Operation& operation) {
    return placeOf(const_cast<Operation&>(operation));
}

} // namespace tileroll
