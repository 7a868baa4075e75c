#include "lowering/lower.hpp"

#include "lowering/build_graph.hpp"
#include "support/nearest_name.hpp"
#include "transforms/directives/directive.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace tileroll {
namespace {

std::vector<std::shared_ptr<Transform>> transformsFor(const Schedule& schedule, const CompileOptions& options) {
    std::vector<std::shared_ptr<Transform>> transforms = standardTransforms();
    const auto named = [&](const std::string& name) {
        std::vector<std::string> names;
        for (const auto& transform : transforms)
            names.push_back(transform->name());
        const auto found = std::ranges::find(names, name);
        if (found == names.end())
            throw Error(fmt::format("there is no transform named '{}'{}", name, suggestion(name, names)));
        return transforms.begin() + (found - names.begin());
    };
    for (const auto& [after, transform] : options.transforms)
        transforms.insert(named(after) + 1, transform);
    std::string last(directivesFollow);
    for (std::size_t i = 0; i < schedule.loops.size(); ++i) {
        const std::shared_ptr<Directive> directive = parseDirective(schedule.loops[i]);
        directive->setNumber(int(i) + 1);
        transforms.insert(named(std::exchange(last, directive->name())) + 1, directive);
    }
    for (const std::string& name : schedule.skip)
        if (!(*named(name))->isOptimising())
            throw Error(fmt::format("`skip` names '{}', which every kernel needs", name));
    return transforms;
}

std::vector<KernelGraph> initialGraphs(const ir::Program& program, const Machine& machine, const Schedule& schedule,
                                       Coverage coverage, int shrink, int edition) {
    const Launches launches = cutIntoLaunches(program);
    std::vector<KernelGraph> graphs;
    int paths = 0;
    for (const Launch& launch : launches.launches) {
        const std::string number = launches.launches.size() == 1 ? "" : fmt::format("launch{}_", graphs.size() + 1);
        KernelGraph& graph = graphs.emplace_back(number + program.name, machine, schedule);
        graph.buffers = launches.buffers;
        graph.shrink = shrink;
        graph.edition = edition;
        buildGraph(launch, std::span(launches.launches).first(graphs.size() - 1), coverage, paths, graph);
        paths += int(graph.paths.size());
    }
    return graphs;
}

/// Applies a transform to every launch. They share one list of buffers, to which a transform may add.
std::vector<Outcome> applyToAll(Transform& transform, std::vector<KernelGraph>& graphs) {
    std::vector<Outcome> outcomes;
    for (std::size_t i = 0; i < graphs.size(); ++i) {
        if (i > 0)
            graphs[i].buffers = graphs[i - 1].buffers;
        const bool skipped = graphs[i].skips(transform.name());
        outcomes.push_back(skipped ? Outcome{false, "the schedule skips it"} : applyTransform(transform, graphs[i]));
    }
    if (!graphs.empty())
        graphs.front().buffers = graphs.back().buffers;
    return outcomes;
}

/// A directive need not find its loops in every launch, but must in one.
void requireApplied(const Transform& transform, const std::vector<KernelGraph>& graphs,
                    const std::vector<Outcome>& outcomes) {
    const auto* directive = dynamic_cast<const Directive*>(&transform);
    if (directive && std::ranges::none_of(outcomes, &Outcome::applies))
        directive->refuseAsUnknown(graphs);
}

} // namespace

std::vector<KernelGraph> lower(const ir::Program& program, const CompileOptions& options, Coverage coverage, int shrink,
                               const Observer& observer, int edition) {
    const Schedule& schedule = options.schedule ? *options.schedule : program.schedule;
    const auto transforms = transformsFor(schedule, options);
    std::vector<KernelGraph> graphs =
        initialGraphs(program, machineFor(options.target), schedule, coverage, shrink, edition);
    if (observer)
        observer("lower", graphs, {});
    for (const auto& transform : transforms) {
        const std::vector<Outcome> outcomes = applyToAll(*transform, graphs);
        if (std::ranges::count(schedule.skip, transform->name()) == 0)
            requireApplied(*transform, graphs, outcomes);
        if (observer)
            observer(transform->name(), graphs, outcomes);
    }
    return graphs;
}

} // namespace tileroll
