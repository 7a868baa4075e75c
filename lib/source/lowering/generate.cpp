#include "lowering/fit.hpp"

#include "codegen/prelude.hpp"
#include "codegen/printer.hpp"
#include "support/deep_stack.hpp"

namespace tileroll {

Recipe generate(const ir::Program& program, const CompileOptions& options, Coverage coverage, int shrink) {
    Recipe recipe{.source = "", .buffers = program.buffers};
    onDeepStack([&] {
        const Fitted fitted = lowerToFit(program, options, coverage, shrink);
        const std::vector<KernelGraph>& graphs = fitted.graphs;
        recipe.warnings = fitted.warnings;
        std::string kernels;
        for (const KernelGraph& graph : graphs) {
            kernels += (kernels.empty() ? "" : "\n") + printKernel(graph);
            recipe.launches.push_back(
                {.entry = entryName(graph.name),
                 .parameters = graph.parameters,
                 .tiles = select(graph.condition, graph.tiles, 0),
                 .workgroupSize = graph.workgroupSize,
                 .persistent = graph.persistent,
                 .work = graph.work,
                 .oversubscription = options.target.kind == Target::Kind::Emulate ? 1 : graph.oversubscription});
        }
        if (!graphs.empty())
            recipe.buffers.insert(recipe.buffers.end(), graphs.back().buffers.begin() + std::ssize(program.buffers),
                                  graphs.back().buffers.end());
        recipe.source = withPrelude(options.target, machineFor(options.target), kernels);
    });
    return recipe;
}

} // namespace tileroll
