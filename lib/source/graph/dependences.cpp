#include <tileroll/unstable/dependences.hpp>

#include <unordered_set>

namespace tileroll {
namespace {

/// Adds the edges that go by way of an expression, a storage or a memory.
class Linker {
public:
    using Kind = Dependences::Kind;

    Linker(const KernelGraph& graph, Digraph& edges) : graph_(graph), edges_(edges), indices_(graph.coordinates) {}

    void link(OperationId id, int vertex) {
        const Operation& operation = graph_.control[id];
        for (const Expr& result : resultsOf(operation))
            edges_.addArc(junction(nodes_, result), vertex, int(Kind::Value));
        for (const Expr& e : usedBy(id))
            linkUse(vertex, e);
        if (const auto* declare = std::get_if<op::Declare>(&operation))
            edges_.addArc(junction(storages_, declare->storage), vertex, int(Kind::Scope));
        if (const op::Place* place = placeOf(operation))
            linkAccess(vertex, operation, place->storage);
    }

private:
    template <class Map>
    int junction(Map& vertices, const typename Map::key_type& key) {
        const auto [entry, isNew] = vertices.try_emplace(key);
        return isNew ? entry->second = edges_.addVertex() : entry->second;
    }

    std::vector<Expr> usedBy(OperationId id) {
        std::vector<Expr> used = expressionsOf(graph_.control[id]);
        if (graph_.has(Property::Resolved))
            return used;
        for (Expr& e : used)
            e = indices_.resolve(e);
        for (const Mapper::Tie& tie : graph_.mapper.ties(id))
            if (tie.role != Mapper::Role::Defines)
                used.insert(used.end(), {indices_.index(tie.dimension), indices_.guard(tie.dimension)});
        return used;
    }

    void linkUse(int user, const Expr& used) {
        std::vector<std::pair<int, Expr>> pending{{user, used}};
        while (!pending.empty()) {
            const auto [from, e] = pending.back();
            pending.pop_back();
            if (e.time() != Time::Kernel)
                continue;
            const bool isNew = !nodes_.contains(e);
            const int to = junction(nodes_, e);
            edges_.addArc(from, to, int(Kind::Value));
            for (const Expr& operand : isNew ? e.operands() : std::span<const Expr>())
                pending.emplace_back(to, operand);
        }
    }

    void linkAccess(int vertex, const Operation& access, StorageId id) {
        edges_.addArc(vertex, junction(storages_, id), int(Kind::Scope));
        const Storage& storage = graph_[id];
        const bool isGlobal = storage.kind == Storage::Kind::Global;
        if (std::holds_alternative<op::Prefetch>(access) ||
            (isGlobal && !storage.isReadBack && !graph_.buffers[storage.buffer].isTemporary()))
            return;
        const int memory = junction(memories_, {isGlobal, isGlobal ? storage.buffer : int(id)});
        if (!std::holds_alternative<op::Store>(access))
            edges_.addArc(vertex, memory, int(Kind::Flow));
        if (!std::holds_alternative<op::Load>(access))
            edges_.addArc(memory, vertex, int(Kind::Flow));
    }

    const KernelGraph& graph_;
    Digraph& edges_;
    IndexWalker indices_;
    std::unordered_map<Expr, int> nodes_;
    std::map<StorageId, int> storages_;
    /// A buffer, which several storages may name, or a private storage.
    std::map<std::pair<bool, int>, int> memories_;
};

} // namespace

Dependences::Dependences(const KernelGraph& graph, const std::vector<OperationId>& operations)
    : operations_(operations) {
    for (const OperationId id : operations)
        vertices_[id] = edges_.addVertex();
    Linker linker(graph, edges_);
    for (const OperationId id : operations) {
        linker.link(id, vertices_.at(id));
        if (const auto parent = graph.control.parent(id); parent && vertices_.contains(*parent))
            edges_.addArc(vertices_.at(id), vertices_.at(*parent), int(Kind::Scope));
    }
}

std::vector<OperationId> Dependences::of(OperationId operation, Kind kind) const {
    return reach(edges_.successors(vertices_.at(operation), int(kind)), {kind}, false);
}

std::set<OperationId> Dependences::closureOf(const std::vector<OperationId>& operations) const {
    std::vector<int> starts;
    for (const OperationId id : operations)
        starts.push_back(vertices_.at(id));
    const std::vector<OperationId> reached = reach(starts, {Kind::Value, Kind::Scope, Kind::Flow}, true);
    return {reached.begin(), reached.end()};
}

std::vector<OperationId> Dependences::reach(std::vector<int> pending, std::initializer_list<Kind> kinds,
                                            bool goesOn) const {
    std::vector<OperationId> found;
    for (std::unordered_set<int> seen; !pending.empty();) {
        const int vertex = pending.back();
        pending.pop_back();
        if (!seen.insert(vertex).second)
            continue;
        const bool isOperation = vertex < std::ssize(operations_);
        if (isOperation)
            found.push_back(operations_[std::size_t(vertex)]);
        if (isOperation && !goesOn)
            continue;
        for (const Kind kind : kinds)
            for (const int next : edges_.successors(vertex, int(kind)))
                pending.push_back(next);
    }
    return found;
}

} // namespace tileroll
