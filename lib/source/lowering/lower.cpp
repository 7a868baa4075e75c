#include "lowering/lower.hpp"

#include "graph/verify.hpp"
#include "lowering/build_graph.hpp"
#include "lowering/migration.hpp"
#include "program/multiply_adds.hpp"
#include "support/nearest_name.hpp"
#include "transforms/directives/directive.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <bit>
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
        transforms.insert(named(heirOf(after)) + 1, transform);
    std::string last(directivesFollow);
    for (std::size_t i = 0; i < schedule.loops.size(); ++i) {
        const std::shared_ptr<Directive> directive = parseDirective(schedule.loops[i]);
        directive->setNumber(int(i) + 1);
        transforms.insert(named(std::exchange(last, directive->name())) + 1, directive);
    }
    for (const std::string& name : schedule.skip)
        if (!(*named(heirOf(name)))->isOptimising())
            throw Error(fmt::format("`skip` names '{}', which every kernel needs", name));
    return transforms;
}

using Transforms = std::vector<std::shared_ptr<Transform>>;

bool isSkipped(const Schedule& schedule, const Transform& transform) {
    return std::ranges::count(schedule.skip, transform.name(), heirOf) > 0;
}

Properties expectedOf(const Transforms& transforms, const Schedule& schedule) {
    Properties expected;
    for (const auto& transform : transforms)
        if (!isSkipped(schedule, *transform))
            expected.insert(transform->contract().establishes);
    return expected;
}

/// Sections, counted through the launches.
using Sections = std::set<std::size_t>;

std::vector<KernelGraph> initialGraphs(const Launches& launches, const KernelGraph& blank, const Coverage& coverage,
                                       const Sections& steered) {
    std::vector<KernelGraph> graphs;
    int paths = 0;
    for (std::size_t i = 0; i < launches.launches.size(); ++i) {
        KernelGraph graph = blank;
        if (launches.launches.size() > 1)
            graph.name = fmt::format("launch{}_{}", i + 1, graph.name);
        graph.buffers = launches.buffers;
        buildGraph(launches.launches[i], std::span(launches.launches).first(i), coverage, steered, paths, graph);
        paths += int(graph.paths.size());
        if (!graph.paths.empty())
            graphs.push_back(std::move(graph));
    }
    return graphs;
}

void verifyAfter(const Transform& transform, const Outcome& outcome, const KernelGraph& graph) {
    const std::vector<std::string> faults = outcome.applies ? verify(graph) : verifyProperties(graph);
    if (!faults.empty())
        throw InternalError(fmt::format("internal error: after {}, {}", transform.name(), faults.front()));
}

/// Takes the graphs of all the launches through the transforms.
class Pipeline {
public:
    explicit Pipeline(std::vector<KernelGraph> initial) : graphs(std::move(initial)) {
        for (const KernelGraph& graph : graphs)
            if (retiled_.empty() && !graph.schedule.loops.empty())
                retiled_ = retiledPartOf(graph);
    }

    std::vector<Outcome> apply(Transform& transform) {
        if (graphs.empty() || isSkipped(graphs.front().schedule, transform))
            return {graphs.size(), {false, "the schedule skips it"}};
        if (auto* directive = dynamic_cast<Directive*>(&transform)) {
            try {
                examine(*directive);
            } catch (const Error& refusal) {
                const std::string_view retiled =
                    retiled_.empty() && directive->isHint() ? renamedPartOf(graphs) : retiled_;
                if (retiled.empty())
                    throw;
                std::vector<Outcome> outcomes(graphs.size());
                outcomes.front() = {false,
                                    fmt::format("{}. It is left out, since it may be from a release in which {} had "
                                                "other loops",
                                                refusal.what(), retiled),
                                    true};
                return outcomes;
            }
        }
        // The launches share one list of buffers, to which a transform may add.
        std::vector<Outcome> outcomes;
        for (std::size_t i = 0; i < graphs.size(); ++i) {
            if (i > 0)
                graphs[i].buffers = graphs[i - 1].buffers;
            outcomes.push_back(applyInPlace(transform, graphs[i]));
        }
        graphs.front().buffers = graphs.back().buffers;
        return outcomes;
    }

    std::vector<KernelGraph> graphs;
    /// Those in which a directive has found its loops.
    Sections directed;

private:
    /// A directive need not find its loops in every launch, but must in one.
    void examine(Directive& directive) {
        bool applies = false;
        for (std::size_t first = 0; const KernelGraph& graph : graphs) {
            applies = directive.stage(graph).applies || applies;
            for (const NamedLoops& site : directive.sites())
                directed.insert(first + std::size_t(graph.paths[site.path].section));
            first += graph.sections.size();
        }
        if (!applies)
            directive.refuseAsUnknown(graphs);
    }

    std::string_view retiled_;
};

/// Which sections have the loops that the schedule's directives name shows only once they are tiled. So a trial steers
/// them all, and the others then get back the optimisations that would have changed their loops.
Sections steeredSections(const Launches& launches, const KernelGraph& blank, const Coverage& coverage,
                         const Transforms& transforms) {
    if (blank.schedule.loops.empty())
        return {};
    Sections all;
    for (const Launch& launch : launches.launches)
        for (std::size_t i = 0; i < launch.sections.size(); ++i)
            all.insert(all.size());
    Pipeline trial(initialGraphs(launches, blank, coverage, all));
    const auto isDirective = [](const auto& transform) { return dynamic_cast<Directive*>(transform.get()) != nullptr; };
    std::for_each(transforms.begin(), std::find_if(transforms.rbegin(), transforms.rend(), isDirective).base(),
                  [&](const auto& transform) { trial.apply(*transform); });
    return trial.directed;
}

} // namespace

Launches launchesOf(const ir::Program& program, const Target& target, const Schedule& schedule) {
    const Properties expected = expectedOf(standardTransforms(), schedule);
    return cutIntoLaunches(expected.contains(Property::MultiplyAddsFused) ? ir::withMultiplyAddsFused(program)
                                                                          : program,
                           longestFusedRow, machineFor(target).costs.rowsToFill,
                           expected.contains(Property::AttentionTiled) &&
                               (schedule.workgroupSize == 0 || std::has_single_bit(unsigned(schedule.workgroupSize))));
}

FixedSizes sizesToFix(const Launches& launches, const Target& target, const Schedule& schedule,
                      const std::vector<DataType>& types, const Coverage::SizeClass& item) {
    std::size_t position = item.section;
    auto launch = launches.launches.begin();
    for (; position >= launch->sections.size(); ++launch)
        position -= launch->sections.size();
    const Launches alone{launches.buffers, {{{launch->sections[position]}, launch->condition}}};
    const Transforms transforms = standardTransforms();
    KernelGraph blank("", machineFor(target), schedule);
    blank.expected = expectedOf(transforms, schedule);

    const FixedSizes sizes = multiplies(launch->sections[position]) ? coarsened(item.sizes) : item.sizes;
    // With one size fixed, the vectors may move to another short axis.
    for (FixedSizes fixed;;) {
        Pipeline trial(initialGraphs(alone, blank, {.types = types, .classes = {{0, item.form, fixed}}}, {}));
        for (auto transform = transforms.begin(); !trial.graphs.front().has(Property::Tiled); ++transform)
            trial.apply(**transform);
        const std::size_t before = fixed.size();
        fixed.merge(sizesThatShorten(trial.graphs.front().paths.front().runs, sizes));
        if (fixed.size() == before)
            return fixed;
    }
}

std::vector<KernelGraph> lower(const ir::Program& program, const CompileOptions& options, Coverage coverage, int shrink,
                               const Observer& observer) {
    const Schedule& schedule = options.schedule ? *options.schedule : program.schedule;
    const Transforms transforms = transformsFor(schedule, options);
    KernelGraph blank(program.name, machineFor(options.target), schedule);
    blank.shrink = shrink;
    blank.expected = expectedOf(transforms, schedule);
    const Launches launches = launchesOf(program, options.target, schedule);
    Pipeline pipeline(initialGraphs(launches, blank, coverage, steeredSections(launches, blank, coverage, transforms)));
    if (observer)
        observer("lower", pipeline.graphs, {});
    for (const auto& transform : transforms) {
        const std::vector<Outcome> outcomes = pipeline.apply(*transform);
        for (std::size_t i = 0; options.verify && i < outcomes.size(); ++i)
            verifyAfter(*transform, outcomes[i], pipeline.graphs[i]);
        if (observer)
            observer(transform->name(), pipeline.graphs, outcomes);
    }
    return std::move(pipeline.graphs);
}

} // namespace tileroll
