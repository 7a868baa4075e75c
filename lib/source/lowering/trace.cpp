#include "lowering/trace.hpp"

#include "codegen/printer.hpp"
#include "graph/dot.hpp"
#include "lowering/fit.hpp"
#include "support/stack.hpp"

#include <algorithm>

namespace tileroll {
namespace {

constexpr std::int64_t mostPrintedNodes = 1 << 18;

/// Its size as a tree, which can be exponential in the number of its nodes.
std::int64_t printedSize(const Expr& e, std::unordered_map<Expr, std::int64_t>& known) {
    if (stackIsLow())
        return onNewStack([&] { return printedSize(e, known); });
    if (const auto found = known.find(e); found != known.end())
        return found->second;
    std::int64_t size = 1;
    for (const Expr& operand : e.operands())
        size = std::min(size + printedSize(operand, known), mostPrintedNodes);
    return known[e] = size;
}

std::string loopNestOf(const KernelGraph& graph) {
    std::unordered_map<Expr, std::int64_t> known;
    for (const OperationId id : graph.control.descendants())
        for (const Expr& e : expressionsOf(graph.control[id]))
            if (printedSize(e, known) >= mostPrintedNodes)
                return "// Too long to print until share_subexpressions has named the values that are used twice.\n";
    return printLoopNest(graph);
}

} // namespace

std::vector<Step> trace(const ir::Program& program, const CompileOptions& options, Coverage coverage) {
    std::vector<Step> steps;
    DotWriter draw;
    const auto record = [&](const std::string& transform, const std::vector<KernelGraph>& graphs,
                            const std::vector<Outcome>& outcomes) {
        Step step{transform, transform == "lower"};
        if (step.applied) {
            steps.clear();
            draw = DotWriter();
        }
        for (const Outcome& outcome : outcomes) {
            step.applied = step.applied || outcome.applies;
            step.note += (step.note.empty() || outcome.note.empty() ? "" : "; ") + outcome.note;
        }
        step.dot = draw(graphs, "after " + transform);
        if (step.applied)
            for (const KernelGraph& graph : graphs)
                step.loopNest += loopNestOf(graph);
        else
            step.loopNest = steps.back().loopNest;
        steps.push_back(std::move(step));
    };
    withStackRoom([&] { lowerToFit(program, options, coverage, 0, record); });
    return steps;
}

} // namespace tileroll
