#include "transforms/tiling/tile_sizes.hpp"

#include "analysis/access_patterns.hpp"
#include "analysis/queries.hpp"
#include "support/stack.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace tileroll {
namespace {

/// The widest type among the values that change with `loop`'s variable.
int widestVaryingBytes(const KernelGraph& graph, OperationId loop) {
    IndexWalker walker(graph.coordinates);
    std::unordered_map<Expr, bool> varies{{graph.variableOf(loop), true}};
    int widest = 1;
    const std::function<bool(const Expr&)> visit = [&](const Expr& e) -> bool {
        if (stackIsLow())
            return onNewStack([&] { return visit(e); });
        if (const auto known = varies.find(e); known != varies.end())
            return known->second;
        bool result = false;
        for (const Expr& operand : e.operands())
            result = visit(operand) || result;
        if (result && !e.type().isIndex)
            widest = std::max(widest, sizeOf(e.type().element == DataType::Bool ? DataType::I32 : e.type().element));
        return varies[e] = result;
    };
    for (const OperationId id : graph.control.descendants(loop)) {
        if (const auto* load = graph.control.find<op::Load>(id)) {
            const auto address = graph.mapper.find(id, Mapper::Role::Address);
            if ((varies[load->result] = address && visit(walker.index(*address))))
                widest = std::max(widest, sizeOf(load->result.type().element));
        } else if (const auto* store = graph.control.find<op::Store>(id)) {
            visit(walker.resolve(store->value));
            widest = std::max(widest, sizeOf(store->value.type().element));
        } else if (const auto* fold = graph.control.find<op::Fold>(id)) {
            bool changes = false;
            for (const Expr& term : fold->terms)
                changes = visit(walker.resolve(term)) || changes;
            for (const Expr& part : fold->results) {
                varies[part] = changes;
                widest = std::max(widest, sizeOf(part.type().element));
            }
        }
    }
    return widest;
}

int gpuLanes(const KernelGraph& graph, OperationId loop) {
    const int accessBytes = graph.machine.vectorBytes;
    int narrowest = accessBytes;
    int widest = 1;
    for (const AccessPattern& access : accessesIn(graph, loop)) {
        if (access.isContiguousAlong(graph.variableOf(loop))) {
            narrowest = std::min(narrowest, access.elementBytes);
            widest = std::max(widest, access.elementBytes);
        }
    }
    // Past two accesses per vector, neighbouring work-items no longer share cache lines.
    return std::min(accessBytes / narrowest, 2 * accessBytes / widest);
}

/// Whether the loop mostly waits for the chain of dependent steps in one `exp`.
bool isOneLongChain(const KernelGraph& graph, OperationId loop) {
    constexpr std::size_t fewOperations = 16;
    const std::vector<Expr> nodes = arithmeticIn(graph, loop);
    return nodes.size() <= fewOperations && std::ranges::count(nodes, Op::Exp, &Expr::op) == 1 &&
           !graph.control.get<op::ForLoop>(loop).reduces;
}

int cpuLanes(const KernelGraph& graph, OperationId loop, int registers) {
    constexpr int mostLanes = 64;
    constexpr int mostSeparateLanes = 16;
    const int perRegister = graph.machine.vectorBytes / widestVaryingBytes(graph, loop);
    if (registers == 2 && isOneLongChain(graph, loop))
        registers = 4;
    // Where accesses go lane by lane, more lanes are only more code.
    const Expr variable = graph.variableOf(loop);
    for (const AccessPattern& access : accessesIn(graph, loop))
        if (dependsOn(access.offset, variable) && !access.isContiguousAlong(variable)) {
            const Expr step = coefficientOf(access.offset, variable);
            if (!isShort(step))
                return std::min(perRegister, mostSeparateLanes);
            // Its neighbours in memory fill more registers.
            registers = std::min(registers, step == Expr(2) ? 2 : 1);
        }
    return std::min(registers * perRegister, mostLanes);
}

/// A power of two up to `most`, whose loads take up to `bytes` in each work-item.
int iterationsLoading(const KernelGraph& graph, OperationId loop, int lanes, int bytes, int most) {
    constexpr std::size_t operationsPerWorkitem = 2048;
    int loaded = 0;
    for (const AccessPattern& access : accessesIn(graph, loop))
        if (!access.isStore && access.offset.time() == Time::Kernel)
            loaded += access.elementBytes * lanes;
    const auto affordable = int(operationsPerWorkitem / ((arithmeticIn(graph, loop).size() + 1) * lanes));
    const int iterations = std::clamp(std::min(bytes / std::max(loaded, 1), affordable), 1, most);
    return std::max(int(std::bit_floor(unsigned(iterations))) >> graph.shrink, 1);
}

} // namespace

int lanesFor(const KernelGraph& graph, const Path& path, OperationId loop, int registers) {
    if (!path.useVectors || !graph.willHave(Property::Vectorised))
        return 1;
    int lanes = graph.machine.hasWorkitems ? gpuLanes(graph, loop)
                                           : cpuLanes(graph, loop, path.rows == Path::Rows::Short ? 1 : registers);
    if (graph.schedule.vector)
        lanes = std::min(lanes, graph.schedule.vector);
    if (graph.shrink > 1)
        lanes = std::max(lanes >> (graph.shrink - 1), 1);
    const auto extent = rangeOf(graph.extentOf(loop)).highest;
    if (extent && *extent < lanes)
        lanes = int(std::bit_ceil(std::uint64_t(std::max<std::int64_t>(*extent, 1))));
    return lanes;
}

OperationId splitOffLanes(KernelGraph& graph, Path& path, OperationId loop, int lanes, bool exact) {
    const Expr extent = graph.extentOf(loop);
    if (exact && extent.asInteger())
        lanes = int(std::gcd<std::int64_t>(lanes, *extent.asInteger()));
    if (lanes == 1)
        return loop;
    if (exact)
        path.assume(equal(mod(extent, lanes), 0));
    path.notes.push_back(fmt::format("vectors of {} along {}", lanes, graph.control.get<op::ForLoop>(loop).name));
    const SplitLoops loops = split(graph, loop, lanes, exact, {"_vector", "_lane"});
    setKind(graph, loops.inner, op::ForLoop::Kind::Vectorised);
    graph.coordinates.setKind(graph.dimensionOf(loops.inner), Dimension::Kind::Lane);
    return loops.outer;
}

int iterationsInFlight(const KernelGraph& graph, OperationId loop, int lanes) {
    // A reduction has no stores to keep memory busy while its loads wait.
    const int bytes = isLoopOfKind(graph, loop, op::ForLoop::Kind::Parallel) ? 48 : 96;
    return iterationsLoading(graph, loop, lanes, bytes, 4);
}

int iterationsHeld(const KernelGraph& graph, OperationId loop, int lanes) {
    constexpr int bytes = 192;
    constexpr int values = 32;
    return iterationsLoading(graph, loop, lanes, bytes, std::clamp(values / lanes, 1, 8));
}

std::int64_t scheduledTile(const KernelGraph& graph, std::int64_t otherwise) {
    constexpr std::int64_t largest = std::int64_t{1} << 24;
    std::int64_t elements = graph.schedule.tile.empty() ? otherwise : 1;
    for (const std::int64_t size : graph.schedule.tile)
        elements = std::min(elements * size, largest);
    return elements;
}

std::vector<OperationId> blockForCache(KernelGraph& graph, Path& path, std::vector<OperationId> loops,
                                       const Expr& elements, std::size_t rowLoops,
                                       std::optional<std::int64_t> mostRows) {
    std::vector<OperationId> row(loops.end() - std::ptrdiff_t(rowLoops), loops.end());
    loops.resize(loops.size() - rowLoops);
    Expr rowLength = 1;
    for (const OperationId loop : row)
        rowLength = rowLength * atLargestSizes(graph.extentOf(loop));
    const Expr rows = max(floorDiv(elements, max(rowLength, 1)), 1);
    if (!loops.empty())
        loops = {splitIntoTiles(graph, path, fuse(graph, loops), mostRows ? min(rows, *mostRows) : rows)};
    if (!lessEqual(atLargestSizes(graph.extentOf(row.back())), elements).isTrue())
        row.back() = splitIntoTiles(graph, path, row.back(), elements);
    loops.insert(loops.end(), row.begin(), row.end());
    return loops;
}

} // namespace tileroll
