#include "explain/tile_walk.hpp"

#include "interpret/walker.hpp"
#include "support/check.hpp"

#include <algorithm>
#include <set>

namespace tileroll {
namespace {

/// Steers the walker to each path's goal, the operation after which its tile numbers are known, and no further.
class TileWatcher : public interpret::Watcher {
public:
    TileWatcher(const TileWalk& walk, const std::function<void(const TileVisit&)>& visit)
        : walk_(walk), graph_(walk.graph), visit_(visit), registers_(graph_),
          walker_(graph_, walk.host, registers_, *this, 1) {
        for (const auto& [path, numbers] : walk.grids) {
            const OperationId goal = goalIn(graph_.paths[path], numbers);
            goals_[goal] = path;
            for (const OperationId above : graph_.control.ancestors(goal))
                onTheWay_.insert(above);
        }
    }

    void run() {
        if (!goals_.empty())
            walker_.run(walk_.workgroups);
    }

    bool admits(OperationId id) override {
        const bool hasBody = graph_.control.find<op::ForLoop>(id) || graph_.control.find<op::Conditional>(id);
        return !hasBody || onTheWay_.contains(id);
    }

    bool endsBody(OperationId id) override {
        const auto goal = goals_.find(id);
        if (goal == goals_.end())
            return false;
        const std::size_t path = goal->second;
        std::int64_t position = 0;
        for (const DimensionId number : walk_.grids.at(path))
            position = position * known(graph_.coordinates[number].extent) + known(graph_.coordinates.variable(number));
        const bool isList = graph_.sections[graph_.paths[path].section].item.has_value();
        visit_({walker_.workgroup(), path, isList ? walker_.item() : 0, position});
        return true;
    }

private:
    OperationId goalIn(const Path& path, const std::vector<DimensionId>& numbers) const {
        OperationId goal = path.top;
        for (const OperationId id : graph_.control.all<op::Assign>(path.root))
            if (const auto named = graph_.mapper.find(id, Mapper::Role::Defines))
                goal = std::ranges::count(numbers, *named) > 0 ? id : goal;
        return goal;
    }

    std::int64_t known(const Expr& e) {
        const std::optional<std::int64_t> value = walker_.integer(e);
        check(value.has_value(), "the plan and the workgroup's number decide a tile");
        return value.value_or(0);
    }

    const TileWalk& walk_;
    const KernelGraph& graph_;
    const std::function<void(const TileVisit&)>& visit_;
    interpret::GraphMemory registers_;
    interpret::Walker walker_;
    /// The path that each goal is in.
    std::map<OperationId, std::size_t> goals_;
    std::set<OperationId> onTheWay_;
};

} // namespace

void walkTiles(const TileWalk& walk, const std::function<void(const TileVisit&)>& visit) {
    TileWatcher(walk, visit).run();
}

} // namespace tileroll
