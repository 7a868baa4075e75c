#include "transforms/vector.hpp"

#include "analysis/access_patterns.hpp"
#include "analysis/queries.hpp"
#include "support/check.hpp"
#include "transforms/vector/lanes.hpp"

#include <algorithm>
#include <set>

namespace tileroll {
namespace {

class Vectoriser {
public:
    Vectoriser(KernelGraph& graph, OperationId loop)
        : graph_(graph), path_(*pathOf(graph, loop)),
          lanes_(graph.variableOf(loop), int(*graph.control.get<op::ForLoop>(loop).end.asInteger())) {}

    void widen(OperationId id) {
        id_ = id;
        if (op::Place* place = placeOf(graph_.control[id]); place && perLane_.contains(place->storage))
            place->offset = place->offset * lanes_.count() + lanes_.variable();
        std::visit([&](auto& operation) { widen(operation); }, graph_.control[id]);
    }

private:
    /// Anything else must be the same in all lanes.
    template <class Other>
    void widen(Other& other) {
        for (const Expr& e : expressionsOf(other))
            check(!lanes_.varies(e), "control flow is the same in all lanes of a vector");
    }

    void widen(op::Declare& declare) {
        Storage& storage = graph_[declare.storage];
        if (storage.kind == Storage::Kind::Global || storage.uniform)
            return;
        storage.size *= lanes_.count();
        perLane_.insert(declare.storage);
    }

    void widen(op::Assign& assign) {
        if (lanes_.varies(assign.value)) {
            assign.value = lanes_.widen(assign.value);
            assign.result = vectorFor(assign.result);
        }
    }

    void widen(op::Prefetch& prefetch) {
        prefetch.place.offset = lanes_.at(prefetch.place.offset, 0);
        prefetch.place.guard = lanes_.at(prefetch.place.guard, 0);
    }

    void widen(op::Shuffle& shuffle) {
        if (lanes_.varies(shuffle.value))
            splitByLane(shuffle.result, [&](const Expr& result, int lane) {
                return op::Shuffle{result, lanes_.at(shuffle.value, lane), shuffle.mask};
            });
    }

    void widen(op::Load& load) {
        if (!lanes_.varies(load.place.offset) && !lanes_.varies(load.place.guard))
            return;
        if (const auto wide = load.coherent ? std::nullopt : widePlace(load.place)) {
            load.place = *wide;
            load.result = vectorFor(load.result);
            return;
        }
        if (!load.coherent && loadWithGaps(op::Load(load)))
            return;
        splitByLane(load.result, [&](const Expr& result, int lane) {
            return op::Load{result, placeAt(load.place, lane), load.coherent};
        });
    }

    void widen(op::Store& store) {
        if (!lanes_.varies(store.place.offset) && !lanes_.varies(store.place.guard) && !lanes_.varies(store.value))
            return;
        const bool inRegisters = graph_[store.place.storage].kind == Storage::Kind::Register;
        if (inRegisters)
            store.place.guard = forWholeVectors(store.place.guard);
        if (inRegisters && lanes_.varies(store.place.guard)) {
            // Registers cannot be written in part, so the lanes that are left out keep what they hold.
            const Expr held = graph_.local("held", store.value.type());
            const op::Load load{held, {store.place.storage, store.place.offset}};
            store.value = select(store.place.guard, store.value, held);
            store.place.guard = boolean(true);
            const OperationId self = id_;
            graph_.control.insertBefore(self, {id_ = graph_.control.add(load)});
            widen(graph_.control.get<op::Load>(id_));
            id_ = self;
        }
        const Expr value = lanes_.widen(store.value);
        if (const auto wide = widePlace(store.place)) {
            store.place = *wide;
            store.value = value;
            return;
        }
        std::vector<OperationId> stores;
        for (int lane = 0; lane < lanes_.count(); ++lane)
            stores.push_back(addLike(op::Store{apply(Op::Extract, {value, lane}), placeAt(store.place, lane)}));
        graph_.control.replace(id_, stores);
    }

    Expr vectorFor(const Expr& scalar) {
        Expr vector = graph_.local(scalar.asVariable()->name, Type(scalar.type().element, lanes_.count()));
        lanes_.define(scalar, vector);
        return vector;
    }

    OperationId addLike(Operation operation) {
        const OperationId id = graph_.control.add(std::move(operation));
        for (const Mapper::Tie& tie : graph_.mapper.ties(id_))
            graph_.mapper.tie(id, tie.role, tie.dimension);
        return id;
    }

    void splitByLane(const Expr& result, const std::function<Operation(const Expr&, int)>& make) {
        std::vector<OperationId> operations;
        std::vector<Expr> results;
        for (int lane = 0; lane < lanes_.count(); ++lane) {
            results.push_back(graph_.local(result.asVariable()->name, result.type()));
            operations.push_back(addLike(make(results.back(), lane)));
        }
        lanes_.define(result, apply(Op::Pack, results));
        graph_.control.replace(id_, operations);
    }

    /// At an edge, takes lanes that are a few elements apart from vectors that end with them. Elsewhere
    /// `merge_accesses` does that, and shares the vectors among loads.
    bool loadWithGaps(const op::Load& load) {
        const Expr apart = lanes_.stepOf(load.place.offset);
        const std::int64_t step = apart ? apart.asInteger().value_or(0) : 0;
        const auto range = lanes_.rangeOf(load.place.guard);
        if (!graph_.machine.permutesLanes || step < 2 || step > longestSpannedStep || !range ||
            (!range->first && !range->end) || graph_[load.place.storage].kind != Storage::Kind::Global)
            return false;
        const int count = lanes_.count();
        const Expr first = range->first ? step * range->first : 0;
        const Expr end = step * ((range->end ? min(range->end, count) : count) - 1) + 1;
        std::vector<OperationId> loads;
        std::vector<Expr> results;
        for (std::int64_t start = 0; std::ssize(results) < count; start += count) {
            op::Place place{load.place.storage, lanes_.at(load.place.offset, 0) + start, range->uniform};
            place.firstLane = first - start;
            place.endLane = end - start;
            const Expr vector = graph_.local(load.result.asVariable()->name, Type(load.result.type().element, count));
            loads.push_back(addLike(op::Load{vector, place}));
            while (std::ssize(results) < count && std::ssize(results) * step < start + count)
                results.push_back(apply(Op::Extract, {vector, std::ssize(results) * step - start}));
        }
        lanes_.define(load.result, apply(Op::Pack, results));
        graph_.control.replace(id_, loads);
        return true;
    }

    op::Place placeAt(const op::Place& place, int lane) {
        return {place.storage, lanes_.at(place.offset, lane), lanes_.at(place.guard, lane)};
    }

    std::optional<op::Place> widePlace(const op::Place& place) {
        if (!lanes_.rangeOf(place.guard) || lanes_.stepOf(place.offset) != Expr(1))
            return std::nullopt;
        op::Place wide{place.storage, lanes_.at(place.offset, 0)};
        if (!alignsOrCanAssumeTo(wide))
            return std::nullopt;
        const auto range = lanes_.rangeOf(forWholeVectors(place.guard));
        wide.guard = range->uniform;
        if (range->first || range->end) {
            wide.firstLane = range->first ? range->first : 0;
            wide.endLane = range->end ? range->end : lanes_.count();
        }
        return wide;
    }

    /// Where the path's alignment means that no vector is cut, one lane's guard serves for all.
    Expr forWholeVectors(const Expr& guard) {
        const auto range = lanes_.rangeOf(guard);
        if (graph_.machine.vectorAlignment == 0 || !range)
            return guard;
        const std::vector<Expr> assumed = conjunctsOf(path_.assumes);
        for (const Expr& limit : {range->first, range->end})
            for (const Expr& needed : limit ? conjunctsOf(isMultipleOf(limit, lanes_.count())) : std::vector<Expr>())
                if (!needed.isTrue() && std::ranges::count(assumed, needed) == 0)
                    return guard;
        return lanes_.at(guard, 0);
    }

    bool alignsOrCanAssumeTo(const op::Place& place) {
        const Storage& storage = graph_[place.storage];
        if (graph_.machine.vectorAlignment == 0 || storage.kind == Storage::Kind::Register)
            return true;
        const int bytes = std::min(lanes_.count() * sizeOf(storage.type), graph_.machine.vectorAlignment);
        const Expr aligned = isAligned(graph_, place.storage, place.offset, bytes);
        if (aligned.isFalse() || (!aligned.isTrue() && (!path_.mayAssume || storage.kind != Storage::Kind::Global)))
            return false;
        path_.assume(aligned);
        return true;
    }

    KernelGraph& graph_;
    Path& path_;
    Lanes lanes_;
    OperationId id_{};
    /// Declared inside the loop, and so given an element per lane.
    std::set<StorageId> perLane_;
};

class Vectorise : public SiteTransform<OperationId> {
public:
    Vectorise()
        : SiteTransform("vectorise", Need::Optimising, "vectorised loops",
                        {.needs = {Property::Resolved},
                         .precedes = {Property::PathsChosen},
                         .establishes = {Property::Vectorised}}) {}

private:
    std::vector<OperationId> find(const KernelGraph& graph) const override {
        return loopsOfKind(graph, op::ForLoop::Kind::Vectorised);
    }

    void change(KernelGraph& graph, const OperationId& loop) const override {
        Vectoriser vectoriser(graph, loop);
        for (const OperationId id : graph.control.descendants(loop))
            vectoriser.widen(id);
        graph.control.replace(loop, graph.control.body(loop));
    }
};

} // namespace

std::unique_ptr<Transform> makeVectorise() {
    return std::make_unique<Vectorise>();
}

} // namespace tileroll
