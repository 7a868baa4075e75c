#include "explain/tile_map.hpp"

#include "binding/binding.hpp"
#include "explain/dry_run.hpp"
#include "explain/tile_walk.hpp"
#include "explain/wording.hpp"
#include "lowering/fit.hpp"
#include "runtime/needs.hpp"
#include "support/stack.hpp"
#include "support/target_kinds.hpp"
#include "workload/workload.hpp"

#include <tileroll/error.hpp>
#include <tileroll/unstable/directives.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace tileroll {
namespace {

constexpr std::size_t mostItems = 24;
constexpr std::int64_t mostTiles = 1200;

/// One launch, at the points of its lowering that the picture needs.
struct Lowering {
    /// With the tile numbers that cut the tensors, which swizzling and Stream-K then replace.
    std::vector<Path> tiled{};
    std::optional<KernelGraph> resolved{};
    /// With all that they assume.
    std::vector<Path> finished{};
    Dealing dealing = Dealing::OneEach;
    bool streamsK = false;
};

std::vector<Lowering> loweringsOf(const ir::Program& program, const CompileOptions& options, Coverage coverage) {
    std::vector<Lowering> lowerings;
    const auto observe = [&](const std::string& step, const std::vector<KernelGraph>& graphs, const auto& outcomes) {
        lowerings.resize(graphs.size());
        for (std::size_t i = 0; i < graphs.size(); ++i) {
            if (step == directivesFollow || step.starts_with("directive_"))
                lowerings[i].tiled = graphs[i].paths;
            else if (step == "stream_k")
                lowerings[i].streamsK = outcomes[i].applies;
            else if (step == "connect_workgroups")
                lowerings[i].dealing = dealingOf(graphs[i]);
            else if (step == "resolve_indices")
                lowerings[i].resolved = graphs[i];
            lowerings[i].finished = graphs[i].paths;
        }
    };
    lowerToFit(program, options, coverage, 0, observe);
    return lowerings;
}

class TileMapper {
public:
    TileMapper(const Lowering& lowering, Binding& binding, const Arguments& arguments, std::int64_t mostWorkgroups)
        : lowering_(lowering), graph_(lowering.resolved.value()), arguments_(arguments),
          host_(graph_, lowering.finished, binding, mostWorkgroups) {}

    LaunchTiles run(std::int64_t workgroups) {
        LaunchTiles launch{graph_.name, lowering_.dealing, lowering_.streamsK};
        if (valueOf(graph_.condition, 0) == 0)
            return launch;
        launch.tiles = valueOf(graph_.tiles, 0);
        launch.workgroups = workgroups;

        TileWalk walk{graph_, {}, host_, workgroups};
        std::map<int, std::size_t> firstFigure;
        for (int section = 0; section < std::ssize(graph_.sections); ++section) {
            firstFigure[section] = launch.items.size();
            addSection(section, launch, walk);
        }
        walkTiles(walk, [&](const TileVisit& visit) {
            if (visit.item < mostItems && visit.position < mostTiles)
                launch.items.at(firstFigure[graph_.paths[visit.path].section] + visit.item)
                    .takers.at(visit.position)
                    .push_back(visit.workgroup);
        });
        return launch;
    }

private:
    std::int64_t valueOf(const Expr& e, std::size_t item) { return host_(e, item).integer(); }

    void addSection(int section, LaunchTiles& launch, TileWalk& walk) {
        const SectionHeader& header = graph_.sections[section];
        const auto isUnplanned = [&](const Path& path) {
            return path.section == section && tilesOf(graph_, path).time() > Time::Plan;
        };
        if (std::ranges::any_of(lowering_.tiled, isUnplanned)) {
            launch.items.push_back({.caption = header.name, .isUnplanned = true});
            return;
        }
        const std::size_t items = header.item ? host_.items() : 1;
        for (std::size_t item = 0; item < std::min(items, mostItems); ++item) {
            ItemTiles& tiles = launch.items.emplace_back(
                ItemTiles{header.item ? fmt::format("{}, item {}", header.name, item) : header.name});
            const auto path = std::ranges::find_if(
                lowering_.tiled, [&](const Path& p) { return p.section == section && valueOf(p.chosen, item) != 0; });
            if (path == lowering_.tiled.end())
                continue;
            describeItem(*path, item, tiles);
            walk.grids[path - lowering_.tiled.begin()] = path->tileNumbers;
        }
        launch.itemsLeftOut += items - std::min(items, mostItems);
    }

    void describeItem(const Path& path, std::size_t item, ItemTiles& tiles) {
        tiles.caption += fmt::format(", {} path", path.name);
        tiles.tensors = tensorsOf(path, item);
        tiles.count = 1;
        for (const DimensionId number : path.tileNumbers) {
            tiles.numbers.emplace_back(graph_.coordinates[number].name,
                                       valueOf(graph_.coordinates[number].extent, item));
            tiles.count *= tiles.numbers.back().second;
        }
        tiles.takers.resize(std::min(tiles.count, mostTiles));
    }

    std::vector<std::string> tensorsOf(const Path& path, std::size_t item) const {
        std::vector<std::string> tensors;
        for (const OperationId id : graph_.control.all<op::Declare>(path.root)) {
            const Storage& storage = graph_[graph_.control.get<op::Declare>(id).storage];
            if (storage.kind != Storage::Kind::Global || graph_.buffers[storage.buffer].isTemporary())
                continue;
            const Buffer& buffer = graph_.buffers[storage.buffer];
            const std::vector<TensorView>& views = arguments_.tensors.at(buffer.name);
            const std::size_t position = buffer.perItem ? item : 0;
            const std::string text = buffer.name + (position < views.size() ? " " + describe(views[position]) : "");
            if (std::ranges::count(tensors, text) == 0)
                tensors.push_back(text);
        }
        return tensors;
    }

    const Lowering& lowering_;
    const KernelGraph& graph_;
    const Arguments& arguments_;
    interpret::HostValues host_;
};

Target plannerFor(const Target& target) {
    if (target.kind == Target::Kind::Cpu || target.kind == Target::Kind::Emulate)
        return target;
    const Target present = backendFor(Target::named("auto"))->target();
    return present.kind == target.kind && present.architecture == target.architecture
               ? target
               : Target{Target::Kind::Emulate, target.architecture};
}

} // namespace

TileMap mapTiles(const Program& program, CompileOptions options, const HostArguments& inputs) {
    options.target = plannerFor(options.target);
    options.lazy = true;
    const Kernel kernel(program, options);
    const Workload workload(kernel, inputs);
    const Arguments& arguments = workload.arguments();

    TileMap map{describe(options.target)};
    withStackRoom([&] {
        const auto signature = std::make_shared<const Signature>(program.ir());
        Binding binding(*signature, arguments, Binding::Everything, deviceOf(kernel.target()));
        const Coverage coverage =
            Needs(program, options.target, options.schedule.value_or(program.schedule())).of(binding);
        const DryRun run = dryRun(signature, binding, options, coverage);
        std::int64_t tiles = 0;
        for (const Lowering& lowering : loweringsOf(program.ir(), options, coverage)) {
            TileMapper mapper(lowering, binding, arguments, run.mostWorkgroups);
            tiles += map.launches.emplace_back(mapper.run(run.workgroups.at(map.launches.size()))).tiles;
        }
        if (tiles != run.tiles)
            throw Error(fmt::format("the compiled kernel takes {} tiles, and the one explained {}", run.tiles, tiles));
    });
    return map;
}

} // namespace tileroll
