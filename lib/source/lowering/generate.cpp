#include "lowering/fit.hpp"

#include "codegen/kernel_pattern.hpp"
#include "codegen/prelude.hpp"
#include "codegen/printer.hpp"
#include "support/stack.hpp"

#include <tileroll/error.hpp>

#include <fmt/ranges.h>

namespace tileroll {

Recipe generate(const ir::Program& program, const CompileOptions& options, const Coverage& coverage, int shrink,
                const std::stop_token& stop) {
    Recipe recipe{.source = "", .buffers = program.buffers};
    withStackRoom([&] {
        const Fitted fitted = lowerToFit(program, options, coverage, shrink, [&](const auto&...) {
            if (stop.stop_requested())
                throw Error("the compile was stopped");
        });
        const std::vector<KernelGraph>& graphs = fitted.graphs;
        recipe.warnings = program.warnings;
        recipe.warnings.insert(recipe.warnings.end(), fitted.warnings.begin(), fitted.warnings.end());
        std::unordered_map<std::string, std::string> entries;
        Functions functions;
        for (const KernelGraph& graph : graphs) {
            std::string kernel = printKernel(graph, functions);
            const auto [entry, isNew] =
                entries.try_emplace(graphs.size() > 1 ? patternOf(kernel) : "", entryName(graph.name));
            if (isNew)
                recipe.kernels.push_back(std::move(kernel));
            recipe.launches.push_back(
                {.entry = entry->second,
                 .parameters = graph.parameters,
                 .tiles = select(graph.condition, graph.tiles, 0),
                 .workgroupSize = graph.workgroupSize,
                 .persistent = graph.persistent,
                 .work = graph.work,
                 .oversubscription = options.target.kind == Target::Kind::Emulate ? 1 : graph.oversubscription,
                 .dynamicSharedBytes = graph.dynamicSharedBytes()});
        }
        if (!graphs.empty())
            recipe.buffers.insert(recipe.buffers.end(), graphs.back().buffers.begin() + std::ssize(program.buffers),
                                  graphs.back().buffers.end());
        recipe.functions = functions.definitions();
        std::vector<std::string> parts = recipe.functions;
        parts.insert(parts.end(), recipe.kernels.begin(), recipe.kernels.end());
        recipe.source = withPrelude(options.target, machineFor(options.target), fmt::to_string(fmt::join(parts, "\n")));
    });
    return recipe;
}

} // namespace tileroll
