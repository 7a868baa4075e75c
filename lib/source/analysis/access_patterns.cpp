#include "analysis/access_patterns.hpp"

#include <algorithm>
#include <limits>
#include <set>

namespace tileroll {
namespace {

/// The value of an index if every size were moderate, every stride row-major and every other variable 0.
std::int64_t typicalValue(const Expr& index) {
    constexpr int typicalSize = 24;
    Rewriter typical([](const Expr& e, Rewriter&) -> Expr {
        if (e.op() == Op::ItemSum || e.op() == Op::ItemMax)
            return typicalSize;
        if (e.op() == Op::ItemOffset)
            return 0;
        const Variable* v = e.asVariable();
        if (!v || !v->type.isIndex)
            return v ? zero(v->type) : Expr();
        if (v->origin == Origin::Stride)
            return std::int64_t{1} << (2 * std::max(2 * maxAxes - v->axis, 1));
        return v->origin == Origin::Dimension || v->origin == Origin::Local ? 0 : typicalSize;
    });
    return typical(index).asInteger().value_or(0);
}

/// The dimensions that `access` moves along: for a gather, also those of the loads of its indices.
std::set<DimensionId> dimensionsOf(const KernelGraph& graph, const AccessPattern& access,
                                   const std::vector<AccessPattern>& others) {
    const std::vector<DimensionId> own = CoordinateGraph::dimensionsIn(access.offset);
    std::set<DimensionId> all(own.begin(), own.end());
    for (const Expr& used : variablesOf(access.offset))
        if (used.asVariable()->origin == Origin::Local)
            for (const AccessPattern& other : others)
                if (resultOf(graph.control[other.operation]) == used)
                    std::ranges::copy(CoordinateGraph::dimensionsIn(other.offset), std::inserter(all, all.end()));
    return all;
}

} // namespace

bool isShort(const Expr& length) {
    const std::int64_t known = length ? length.asInteger().value_or(0) : 0;
    return known >= 1 && known <= longestShortAxis;
}

std::vector<AccessPattern> accessesIn(const KernelGraph& graph, OperationId within) {
    IndexWalker walker(graph.coordinates);
    std::vector<AccessPattern> accesses;
    for (const OperationId id : graph.control.descendants(within)) {
        const op::Place* place = placeOf(graph.control[id]);
        if (!place || graph[place->storage].kind != Storage::Kind::Global)
            continue;
        accesses.push_back(
            {id, graph.control.find<op::Store>(id) != nullptr, sizeOf(graph[place->storage].type),
             place->offset ? place->offset : walker.index(*graph.mapper.find(id, Mapper::Role::Address))});
    }
    return accesses;
}

double typicalStride(const AccessPattern& access, const Expr& variable) {
    if (!dependsOn(access.offset, variable))
        return std::numeric_limits<double>::infinity();
    constexpr int steps = 6;
    const std::int64_t moved =
        typicalValue(substitute(access.offset, {{variable, steps}})) - typicalValue(access.offset);
    return std::abs(double(moved)) / steps;
}

std::optional<AccessPattern> heaviest(const KernelGraph& graph, const std::vector<AccessPattern>& accesses,
                                      const std::function<bool(const AccessPattern&)>& accept) {
    std::optional<AccessPattern> found;
    double most = -1;
    for (const AccessPattern& access : accesses) {
        double bytes = access.elementBytes;
        for (const DimensionId axis : dimensionsOf(graph, access, accesses))
            bytes *= double(std::max<std::int64_t>(typicalValue(graph.coordinates[axis].extent), 1));
        if (bytes > most && accept(access)) {
            found = access;
            most = bytes;
        }
    }
    return found;
}

Expr isMultipleOf(const Expr& offset, int lanes) {
    // Each product of kernel-time values can be anything, so its coefficient must do the work.
    std::map<Expr, Expr> coefficients;
    for (const Expr& term : termsOf(offset)) {
        Expr known = 1;
        Expr unknown = 1;
        for (const Expr& factor : factorsOf(term))
            (factor.time() <= Time::Plan ? known : unknown) = (factor.time() <= Time::Plan ? known : unknown) * factor;
        Expr& sum = coefficients.try_emplace(unknown, 0).first->second;
        sum = sum + known;
    }
    Expr holds = boolean(true);
    for (const auto& [unknown, coefficient] : coefficients)
        holds = holds & equal(mod(coefficient, lanes), 0);
    return holds;
}

Expr isAligned(const KernelGraph& graph, StorageId storage, const Expr& offset, int bytes) {
    const Storage& where = graph[storage];
    const Expr inside = isMultipleOf(offset, bytes / sizeOf(where.type));
    if (where.kind != Storage::Kind::Global || graph.buffers[where.buffer].isTemporary())
        return inside;
    return inside & equal(mod(addressOf(graph.buffers[where.buffer], where.buffer), bytes), 0);
}

} // namespace tileroll
