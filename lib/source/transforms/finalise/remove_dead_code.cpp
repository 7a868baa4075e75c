#include "transforms/finalise.hpp"

#include "analysis/scopes.hpp"

#include <tileroll/unstable/dependences.hpp>

#include <algorithm>

namespace tileroll {
namespace {

/// Puts what is already known in place of variables, and drops what that shows never to run.
class Folder {
public:
    explicit Folder(KernelGraph& graph) : graph_(graph) {}

    void run(OperationId parent) {
        for (const OperationId id : graph_.control.body(parent)) {
            known_.replaceIn(graph_.control[id]);
            Fate fate = std::visit([&](const auto& operation) { return fateOf(operation); }, graph_.control[id]);
            if (fate == Fate::Inline && mustStayScope(id))
                fate = Fate::Keep;
            if (fate != Fate::Remove)
                run(id);
            if (fate != Fate::Keep)
                graph_.control.replace(id, fate == Fate::Inline ? graph_.control.body(id) : std::vector<OperationId>());
        }
    }

private:
    enum class Fate : std::uint8_t { Keep, Inline, Remove };

    /// A path stays one also where every item takes it, and the end of a branch frees its shared memory.
    bool mustStayScope(OperationId id) const {
        const auto declaresShared = [&](OperationId inside) {
            const auto* declare = graph_.control.find<op::Declare>(inside);
            return declare && graph_[declare->storage].kind == Storage::Kind::Shared;
        };
        return std::ranges::count(graph_.paths, id, &Path::root) > 0 ||
               (graph_.control.find<op::Conditional>(id) &&
                std::ranges::any_of(graph_.control.body(id), declaresShared));
    }

    Fate fateOf(const op::ForLoop& loop) {
        const auto length = loop.end && loop.step == Expr(1) ? (loop.end - loop.begin).asInteger() : std::nullopt;
        if (length && *length <= 0)
            return Fate::Remove;
        if (length != 1 || graph_.schedule.keepTrivialLoops)
            return Fate::Keep;
        define(loop.variable, loop.begin);
        return Fate::Inline;
    }

    static Fate fateOf(const op::Conditional& conditional) {
        return conditional.condition.isFalse()  ? Fate::Remove
               : conditional.condition.isTrue() ? Fate::Inline
                                                : Fate::Keep;
    }

    Fate fateOf(const op::Assign& assign) {
        const bool isAlias = assign.value.op() == Op::Constant || assign.value.asVariable();
        return isAlias ? define(assign.result, assign.value) : Fate::Keep;
    }

    Fate fateOf(const op::Load& load) {
        return load.place.guard.isFalse() ? define(load.result, zero(load.result.type())) : Fate::Keep;
    }

    static Fate fateOf(const op::Store& store) { return store.place.guard.isFalse() ? Fate::Remove : Fate::Keep; }

    template <class Other>
    static Fate fateOf(const Other& /*other*/) {
        return Fate::Keep;
    }

    Fate define(const Expr& variable, const Expr& value) {
        known_.define(variable, value);
        return Fate::Remove;
    }

    KernelGraph& graph_;
    Aliases known_;
};

bool hasEffect(const KernelGraph& graph, OperationId id) {
    if (const auto* store = graph.control.find<op::Store>(id))
        return graph[store->place.storage].kind == Storage::Kind::Global;
    const auto isOneOf = [&]<class... Operations>() { return (graph.control.find<Operations>(id) || ...); };
    // What differs from item to item uses a Search's result only once it is read from the table.
    return isOneOf.operator()<op::Leave, op::Prefetch, op::Atomic, op::Barrier, op::Fence, op::Search>();
}

void removeUnused(KernelGraph& graph) {
    const std::vector<OperationId> operations = graph.control.descendants();
    std::vector<OperationId> effects = operations;
    std::erase_if(effects, [&](OperationId id) { return !hasEffect(graph, id); });
    const std::set<OperationId> needed = Dependences(graph, operations).closureOf(effects);
    for (const OperationId id : operations)
        if (!needed.contains(id))
            graph.control.replace(id, {});
}

class RemoveDeadCode : public Transform {
public:
    std::string name() const override { return "remove_dead_code"; }
    Contract contract() const override { return {.needs = {Property::Resolved}}; }

    Outcome stage(const KernelGraph& /*graph*/) override { return {true}; }

    void commit(KernelGraph& graph) override {
        Folder(graph).run(ControlGraph::root());
        removeUnused(graph);
    }
};

} // namespace

std::unique_ptr<Transform> makeRemoveDeadCode() {
    return std::make_unique<RemoveDeadCode>();
}

} // namespace tileroll
