#include "transforms/directives/directive.hpp"

#include "analysis/queries.hpp"
#include "analysis/scopes.hpp"
#include "graph/labels.hpp"
#include "support/nearest_name.hpp"
#include "transforms/tiling.hpp"
#include "transforms/tiling/name_loops.hpp"

#include <tileroll/error.hpp>
#include <tileroll/unstable/dependences.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;

constexpr std::int64_t longestWrittenOut = 64;
constexpr std::int64_t mostCopies = 1024;

bool isTop(const KernelGraph& graph, OperationId loop) {
    return std::ranges::count(graph.paths, loop, &Path::top) > 0;
}

/// The storage through which one iteration can pass something to another; null if there is none.
const Storage* carriedBy(const KernelGraph& graph, OperationId loop) {
    const Definitions inside(graph, loop);
    const Dependences dependences(graph, graph.control.descendants(loop));
    for (const OperationId id : graph.control.all<op::Load>(loop))
        if (const StorageId storage = placeOf(graph.control[id])->storage;
            !inside.storages.contains(storage) && !dependences.of(id, Dependences::Kind::Flow).empty())
            return &graph[storage];
    return nullptr;
}

/// How many times the loop's body stands in the source, if it is unrolled or has a copy per lane.
std::int64_t copiesBy(const KernelGraph& graph, OperationId id) {
    const bool isBlock = isLoopOfKind(graph, id, Kind::Unrolled) || isLoopOfKind(graph, id, Kind::Vectorised);
    return isBlock ? graph.extentOf(id).asInteger().value_or(1) : 1;
}

std::int64_t copiesWithin(const KernelGraph& graph, OperationId parent) {
    std::int64_t most = 1;
    for (const OperationId id : graph.control.body(parent))
        most = std::max(most, copiesBy(graph, id) * copiesWithin(graph, id));
    return most;
}

} // namespace

Directive::Directive(std::string text, std::vector<std::string> loops)
    : text_(std::move(text)), names_(std::move(loops)) {
    for (const std::string& loop : names_)
        if (std::ranges::count(names_, loop) > 1)
            refuse(fmt::format("it names {} twice", loop));
}

std::string Directive::name() const {
    const std::string verb = text_.substr(0, text_.find(' '));
    return number_ == 0 ? verb : fmt::format("directive_{}_{}", number_, verb);
}

Outcome Directive::stage(const KernelGraph& graph) {
    if (graph.tiles)
        refuse(fmt::format("the tiles are given to workgroups already; run it after {}", directivesFollow));
    sites_.clear();
    for (std::size_t path = 0; path < graph.paths.size(); ++path) {
        NamedLoops site{path, {}};
        for (const std::string& wanted : names_)
            if (const auto loop = loopNamed(graph, graph.paths[path], wanted))
                site.loops.push_back(*loop);
        const bool isForOthers = number_ > 0 && !graph.sections[graph.paths[path].section].steered;
        if (site.loops.size() < names_.size() || isForOthers)
            continue;
        if (!graph.paths[path].tiled)
            refuse(fmt::format("the tiles are not yet chosen; run it after {}", directivesFollow));
        examine(graph, site);
        sites_.push_back(std::move(site));
    }
    return {!sites_.empty(), fmt::format("{}; paths with its loops: {}", text_, sites_.size())};
}

void Directive::commit(KernelGraph& graph) {
    for (const NamedLoops& site : sites_) {
        change(graph, site);
        Path& path = graph.paths[site.path];
        path.notes.push_back(text_);
        path.reshaped = path.reshaped || effect() != Effect::Hint;
        if (effect() == Effect::Bind)
            path.boundLoops[names_.front()] = text_;
    }
}

void Directive::refuseAsUnknown(const std::vector<KernelGraph>& graphs) const {
    std::set<std::string> loops;
    std::map<std::string, std::string> bound;
    for (const KernelGraph& graph : graphs) {
        for (const OperationId loop : graph.control.all<op::ForLoop>())
            loops.insert(graph.control.get<op::ForLoop>(loop).name);
        for (const Path& path : graph.paths)
            bound.insert(path.boundLoops.begin(), path.boundLoops.end());
    }
    for (const std::string& loop : names_) {
        if (loops.contains(loop))
            continue;
        if (bound.contains(loop))
            refuse(fmt::format("{} is already bound, by '{}'", loop, bound.at(loop)));
        const std::string hint = suggestion(loop, {loops.begin(), loops.end()});
        refuse(fmt::format("there is no loop named '{}'{}", shortened(loop, 60),
                           hint.empty() ? "; `tileroll explain` lists them" : hint));
    }
    refuse(fmt::format("no path has all of {}", fmt::join(names_, ", ")));
}

void Directive::refuse(std::string_view reason) const {
    throw Error(fmt::format("cannot '{}': {}", shortened(text_, 120), reason));
}

void Directive::refuse(const KernelGraph& graph, OperationId loop, std::string_view reason) const {
    refuse(fmt::format("{} {}", graph.control.get<op::ForLoop>(loop).name, reason));
}

void Directive::requireRange(std::string_view what, std::int64_t value, std::int64_t lowest,
                             std::int64_t highest) const {
    if (value < lowest || value > highest)
        refuse(fmt::format("{} must be from {} to {}", what, lowest, highest));
}

void Directive::requirePlain(const KernelGraph& graph, OperationId loop) const {
    if (isTop(graph, loop))
        refuse(graph, loop, "has one iteration, and must stay around all of a tile's work");
    for (const Path& path : graph.paths)
        if (std::ranges::count(graph.control.ancestors(loop), path.top) > 0 && (path.product || path.attends))
            refuse(graph, loop,
                   "belongs to a matrix product, whose layout in registers fixes its loops; they take `pragma` and "
                   "`prefetch`, and `tile` shapes them");
    for (const Path& path : graph.paths)
        if (std::ranges::count(graph.control.ancestors(loop), path.top) > 0 && !path.orderedBy.empty())
            refuse(graph, loop,
                   fmt::format("belongs to {}, whose order fixes its loops; they take `pragma` and `prefetch`",
                               path.orderedBy));
    if (graph.control.get<op::ForLoop>(loop).begin != Expr(0))
        refuse(graph, loop, "does not start at 0; put `start` last");
    if (graph.control.get<op::ForLoop>(loop).end != graph.extentOf(loop))
        refuse(graph, loop, "ends with its data, and must not run on");
}

void Directive::requireOrderless(const KernelGraph& graph, OperationId loop) const {
    if (isMeetingPlace(graph, loop))
        refuse(graph, loop, "has work-items or workgroups exchange results in it");
    if (const Storage* storage = carriedBy(graph, loop))
        refuse(graph, loop, fmt::format("passes '{}' from one iteration to the next", storage->name));
}

void Directive::requireIndependent(const KernelGraph& graph, OperationId loop) const {
    if (graph.control.get<op::ForLoop>(loop).reduces)
        refuse(graph, loop, "is a reduction loop, whose iterations all feed the same result");
    requireOrderless(graph, loop);
}

void Directive::requireSpare(const KernelGraph& graph, OperationId loop) const {
    const auto isShared = [&](OperationId id) { return isLoopOfKind(graph, id, Kind::Parallel); };
    if (graph.machine.hasWorkitems && isShared(loop) && std::ranges::count_if(nestAround(graph, loop), isShared) < 2)
        refuse(graph, loop, "is the only loop that the work-items share; split it, and name one of the parts");
}

void Directive::requireSerial(const KernelGraph& graph, OperationId loop) const {
    const Kind kind = graph.control.get<op::ForLoop>(loop).kind;
    if (kind == Kind::Parallel && graph.machine.hasWorkitems)
        refuse(graph, loop, "is shared by the work-items; bind it to them, and name the loop of rounds that is left");
    if (kind == Kind::Unrolled || kind == Kind::Vectorised)
        refuse(graph, loop, fmt::format("is {}, and so will be no loop", nameOf(kind)));
}

void Directive::requireShort(const KernelGraph& graph, OperationId loop) const {
    const auto extent = graph.extentOf(loop).asInteger();
    if (!extent || *extent > longestWrittenOut)
        refuse(graph, loop,
               fmt::format("has {} iterations, and needs a constant of at most {}; split it, and name the inner part",
                           shortened(toString(graph.extentOf(loop)), 60), longestWrittenOut));
    std::int64_t copies = *extent * copiesWithin(graph, loop);
    for (const OperationId above : graph.control.ancestors(loop))
        copies *= copiesBy(graph, above);
    if (copies > mostCopies)
        refuse(graph, loop, fmt::format("would make {} copies of a statement, and {} is the most", copies, mostCopies));
}

bool isMeetingPlace(const KernelGraph& graph, OperationId loop) {
    // The work-items that share a reduction meet just after its loops.
    const bool endsReductions = !graph.control.get<op::ForLoop>(loop).reduces;
    return synchronises(graph, loop) || std::ranges::any_of(graph.control.descendants(loop), [&](OperationId id) {
               const auto* reduce = graph.control.find<op::Fold>(id);
               return graph.control.find<op::Atomic>(id) || (reduce && endsReductions && reduce->workitems != Expr(1));
           });
}

std::vector<OperationId> nestAround(const KernelGraph& graph, OperationId loop) {
    for (const OperationId above : graph.control.ancestors(loop)) {
        if (isTop(graph, above) || !graph.control.find<op::ForLoop>(above) || graph.control.body(above).size() != 1)
            break;
        loop = above;
    }
    return nestFrom(graph, loop);
}

SplitLoops splitNamed(KernelGraph& graph, const Path& path, OperationId loop, std::int64_t factor, Suffixes suffixes) {
    const std::string name = graph.control.get<op::ForLoop>(loop).name;
    const std::string outer = freeLoopName(graph, path, name + std::string(suffixes.outer));
    const std::string inner = freeLoopName(graph, path, name + std::string(suffixes.inner));
    const bool exact = mod(graph.extentOf(loop), factor) == Expr(0);
    if (!exact) {
        // The remainder's guard reaches by itself only what has an address that depends on the loop.
        const Definitions inside(graph, loop);
        for (const OperationId id : graph.control.descendants(loop)) {
            const auto* store = graph.control.find<op::Store>(id);
            if (store && graph[store->place.storage].kind != Storage::Kind::Global &&
                !inside.storages.contains(store->place.storage))
                graph.mapper.tie(id, Mapper::Role::Within, graph.dimensionOf(loop));
        }
    }
    const SplitLoops loops = split(graph, loop, factor, exact, suffixes);
    graph.control.get<op::ForLoop>(loops.outer).name = outer;
    graph.control.get<op::ForLoop>(loops.inner).name = inner;
    return loops;
}

} // namespace tileroll
