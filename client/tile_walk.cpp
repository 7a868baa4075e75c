#include "tile_walk.hpp"

#include "expression/numbers.hpp"
#include "support/check.hpp"

#include <algorithm>

namespace tileroll::client {
namespace {

/// None where only a real launch would know it.
using Value = std::optional<std::int64_t>;

class Walker {
public:
    Walker(const TileWalk& walk, const std::function<void(const TileVisit&)>& visit)
        : walk_(walk), graph_(walk.graph), visit_(visit) {
        for (const auto& [path, numbers] : walk.grids) {
            const OperationId goal = goalIn(graph_.paths[path], numbers);
            goals_[goal] = path;
            for (const OperationId above : graph_.control.ancestors(goal))
                bodies_[above] = graph_.control.body(above);
        }
    }

    void run() {
        variables_[graph_.workgroups] = walk_.workgroups;
        variables_[firstTile()] = 0;
        Value& number = variables_[graph_.coordinates.variable(graph_.workgroup)];
        for (workgroup_ = 0; !goals_.empty() && workgroup_ < walk_.workgroups; ++workgroup_) {
            number = workgroup_;
            runBody(ControlGraph::root());
        }
    }

private:
    /// The operation after which all the numbers are known.
    OperationId goalIn(const Path& path, const std::vector<DimensionId>& numbers) const {
        OperationId goal = path.top;
        for (const OperationId id : graph_.control.all<op::Assign>(path.root))
            if (const auto named = graph_.mapper.find(id, Mapper::Role::Defines))
                goal = std::ranges::count(numbers, *named) > 0 ? id : goal;
        return goal;
    }

    /// False if it leaves the loop around it.
    bool runBody(OperationId parent) {
        for (const OperationId id : bodies_.at(parent)) {
            if (bodies_.contains(id) ? !enter(id) : !step(graph_.control[id]))
                return false;
            if (const auto goal = goals_.find(id); goal != goals_.end()) {
                arrive(goal->second);
                break;
            }
        }
        return true;
    }

    bool enter(OperationId id) {
        if (const auto* branch = graph_.control.find<op::Conditional>(id))
            return valueOf(branch->condition).value_or(0) == 0 || runBody(id);
        const auto& loop = graph_.control.get<op::ForLoop>(id);
        const Value begin = valueOf(loop.begin);
        const Value end = loop.end ? valueOf(loop.end) : INT64_MAX;
        const Value stride = valueOf(loop.step);
        if (!begin || !end || !stride)
            return true;
        for (std::int64_t i = *begin; i < *end; i += *stride) {
            variables_[loop.variable] = i;
            if (!runBody(id))
                break;
        }
        return true;
    }

    bool step(const Operation& operation) {
        if (const auto* leave = std::get_if<op::Leave>(&operation))
            return valueOf(leave->condition) == 0;
        if (const auto* assign = std::get_if<op::Assign>(&operation))
            variables_[assign->result] = valueOf(assign->value);
        else if (const auto* load = std::get_if<op::Load>(&operation))
            variables_[load->result] = registers_[load->place.storage];
        else if (const auto* store = std::get_if<op::Store>(&operation); store && isScalar(store->place))
            registers_[store->place.storage] = valueOf(store->value);
        else if (const auto* search = std::get_if<op::Search>(&operation))
            variables_[search->result] = find(*search);
        return true;
    }

    bool isScalar(const op::Place& place) const {
        const Storage& storage = graph_[place.storage];
        return storage.kind == Storage::Kind::Register && storage.size == 1 && place.guard.isTrue();
    }

    std::int64_t find(const op::Search& search) {
        const std::int64_t position = known(search.position);
        item_ = 0;
        for (auto end = static_cast<std::size_t>(known(search.count)); end - item_ > 1;) {
            const std::size_t middle = (item_ + end) / 2;
            (walk_.planned(search.starts, middle) <= position ? item_ : end) = middle;
        }
        return static_cast<std::int64_t>(item_);
    }

    void arrive(std::size_t path) {
        std::int64_t position = 0;
        for (const DimensionId number : walk_.grids.at(path))
            position = position * known(graph_.coordinates[number].extent) + known(graph_.coordinates.variable(number));
        visit_({workgroup_, path, graph_.sections[graph_.paths[path].section].item ? item_ : 0, position});
    }

    std::int64_t known(const Expr& e) {
        const Value value = valueOf(e);
        check(value.has_value(), "the plan and the workgroup's number decide a tile");
        return value.value_or(0);
    }

    Value valueOf(const Expr& e) {
        if (e.type().lanes > 1 || isFloat(e.type().element))
            return std::nullopt;
        if (e.op() == Op::Constant)
            return e.asInteger();
        if (e.time() <= Time::Plan)
            return walk_.planned(e, item_);
        if (e.asVariable())
            return variables_[e];
        if (e.op() == Op::Select) {
            const Value condition = valueOf(e.operand(0));
            return condition ? valueOf(e.operand(*condition != 0 ? 1 : 2)) : std::nullopt;
        }
        const bool isArithmetic = e.op() <= Op::ShiftRight || e.op() == Op::Cast;
        Value result = isArithmetic ? valueOf(e.operand(0)) : std::nullopt;
        if (!result)
            return result;
        const DataType type = computeType(e.operand(0).type().element);
        if (e.op() == Op::Cast)
            return convert(e.type().element, type, {*result}).integer();
        if (e.operands().size() == 1)
            return compute(e.op(), type, {*result}).integer();
        for (const Expr& operand : e.operands().subspan(1)) {
            const Value next = valueOf(operand);
            if (!next)
                return next;
            result = compute(e.op(), type, {*result}, {*next}).integer();
        }
        return result;
    }

    const TileWalk& walk_;
    const KernelGraph& graph_;
    const std::function<void(const TileVisit&)>& visit_;
    /// The path that each goal is in, and the bodies on the way to one.
    std::map<OperationId, std::size_t> goals_;
    std::map<OperationId, std::vector<OperationId>> bodies_;
    std::unordered_map<Expr, Value> variables_;
    std::map<StorageId, Value> registers_;
    std::int64_t workgroup_ = 0;
    std::size_t item_ = 0;
};

} // namespace

void walkTiles(const TileWalk& walk, const std::function<void(const TileVisit&)>& visit) {
    Walker(walk, visit).run();
}

} // namespace tileroll::client
