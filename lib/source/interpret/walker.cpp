#include "interpret/walker.hpp"

#include "support/check.hpp"
#include "transforms/block.hpp"

#include <algorithm>
#include <cstring>

namespace tileroll::interpret {
namespace {

bool any(const std::vector<char>& mask) {
    return std::memchr(mask.data(), 1, mask.size()) != nullptr;
}

} // namespace

Walker::Walker(const KernelGraph& graph, HostValues& host, GraphMemory& memory, Watcher& watcher, int workitems)
    : graph_(graph), host_(host), memory_(memory), watcher_(watcher), size_(workitems), indices_(graph.coordinates),
      values_(host, workitems, watcher) {}

std::optional<std::int64_t> Walker::integer(const Expr& e) {
    const Spread all = value(e);
    return all.isKnown() ? std::optional(all.at(0).integer()) : std::nullopt;
}

void Walker::run(std::int64_t workgroups) {
    if (values_.onHost(graph_.condition).bits == 0)
        return;
    Spread workitems;
    for (int workitem = 0; workitem < size_; ++workitem)
        workitems.numbers.push_back({workitem});
    values_.define(graph_.coordinates.variable(graph_.workitem), workitems);
    if (!graph_.tiles)
        return runDangling();
    const std::int64_t count = graph_.persistent ? workgroups : values_.onHost(graph_.tiles).bits;
    values_.define(graph_.workgroups, count);
    for (workgroup_ = 0; workgroup_ < count; ++workgroup_) {
        values_.define(graph_.coordinates.variable(graph_.loopingWorkgroup.value_or(graph_.workgroup)), workgroup_);
        Mask all(size_, 1);
        runBody(ControlGraph::root(), all);
    }
}

/// Each tile counts as a workgroup.
void Walker::runDangling() {
    for (const Path& path : graph_.paths) {
        const auto item = graph_.sections[path.section].item;
        for (values_.item = 0; values_.item < (item ? host_.items() : 1); ++values_.item) {
            if (item)
                values_.define(graph_.coordinates.variable(*item), std::int64_t(values_.item));
            if (values_.onHost(path.chosen).bits)
                runTiles(path, 0);
        }
    }
}

void Walker::runTiles(const Path& path, std::size_t level) {
    if (level == path.tileNumbers.size()) {
        Mask all(size_, 1);
        runOperation(path.root, all);
        ++workgroup_;
        return;
    }
    const DimensionId number = path.tileNumbers[level];
    for (std::int64_t i = 0; i < values_.onHost(graph_.coordinates[number].extent).bits; ++i) {
        values_.define(graph_.coordinates.variable(number), i);
        runTiles(path, level + 1);
    }
}

Spread Walker::value(const Expr& e) {
    return values_(graph_.has(Property::Resolved) ? e : indices_.resolve(e));
}

Walker::Mask Walker::where(Mask mask, const Expr& condition) {
    if (condition.isTrue())
        return mask;
    const Spread holds = value(condition);
    for (int w = 0; w < size_; ++w)
        mask[w] = mask[w] && holds.isKnown() && holds.at(w).bits;
    return mask;
}

/// With the guards of the dimensions that it is tied to.
Expr Walker::guardOf(OperationId id, const Expr& own) {
    const auto [known, isNew] = guards_.try_emplace(id, own);
    Expr& guard = known->second;
    if (isNew && !graph_.has(Property::Resolved))
        for (const Mapper::Tie& tie : graph_.mapper.ties(id))
            if (tie.role != Mapper::Role::Defines)
                guard = guard & indices_.guard(tie.dimension);
    return guard;
}

void Walker::runBody(OperationId parent, Mask& mask) {
    const auto [body, isNew] = bodies_.try_emplace(parent);
    if (isNew)
        body->second = graph_.control.body(parent);
    for (const OperationId id : body->second)
        if (!any(mask) || !runOperation(id, mask))
            return;
}

bool Walker::runOperation(OperationId id, Mask& mask) {
    values_.nextOperation();
    if (watcher_.admits(id))
        std::visit([&](const auto& operation) { this->perform(operation, id, mask); }, graph_.control[id]);
    return !watcher_.endsBody(id);
}

void Walker::perform(const op::ForLoop& loop, OperationId id, const Mask& outside) {
    Mask mask = outside;
    if (loop.kind == op::ForLoop::Kind::Parallel)
        std::fill(mask.begin() + 1, mask.end(), 0);
    const std::vector<OperationId> folds = foldsEndingWith(id);
    for (const OperationId fold : folds)
        assign(graph_.control.get<op::Fold>(fold).results, graph_.control.get<op::Fold>(fold).init, Mask(size_, 1));
    const Expr goesOn = guardOf(id, boolean(true));
    const Spread end = loop.end ? value(loop.end) : Spread{1, {{INT64_MAX}}};
    const std::optional<std::int64_t> step = integer(loop.step);
    for (Spread counter = value(loop.begin); step && counter.isKnown() && end.isKnown();) {
        values_.define(loop.variable, counter);
        values_.nextOperation();
        for (int w = 0; w < size_; ++w)
            mask[w] = mask[w] && counter.at(w).bits < end.at(w).bits;
        if (!goesOn.isTrue())
            mask = where(mask, goesOn);
        if (!any(mask))
            break;
        watcher_.entered(id);
        runBody(id, mask);
        for (Number& number : counter.numbers)
            number.bits += *step;
    }
    for (const OperationId fold : folds)
        combineWorkitems(graph_.control.get<op::Fold>(fold));
}

std::vector<OperationId> Walker::foldsEndingWith(OperationId loop) const {
    if (!graph_.control.get<op::ForLoop>(loop).reduces)
        return {};
    std::vector<OperationId> found = graph_.control.all<op::Fold>(loop);
    std::erase_if(found, [&](OperationId fold) { return reducingLoops(graph_, fold).front() != loop; });
    return found;
}

void Walker::assign(const FoldState& variables, const FoldState& values, const Mask& mask) {
    values_.nextOperation();
    std::vector<Spread> parts(variables.size());
    for (std::size_t part = 0; part < parts.size(); ++part) {
        const Spread next = value(values[part]);
        for (int w = 0; w < size_; ++w)
            parts[part].numbers.push_back(mask[w] ? next.at(w) : values_(variables[part]).at(w));
    }
    for (std::size_t part = 0; part < parts.size(); ++part)
        values_.define(variables[part], std::move(parts[part]));
}

void Walker::perform(const op::Fold& fold, OperationId id, const Mask& mask) {
    assign(fold.results, advance(fold, fold.results), where(mask, guardOf(id, boolean(true))));
}

void Walker::combineWorkitems(const op::Fold& fold) {
    const int count = int(value(fold.workitems).at(0).bits);
    const int stride = int(value(fold.workitemStride).at(0).bits);
    for (int distance = stride; distance < count * stride; distance *= 2) {
        FoldState partners;
        for (const Expr& part : fold.results) {
            partners.push_back(
                variable({.name = "partner", .type = part.type(), .id = -1, .axis = int(partners.size())}));
            values_.define(partners.back(), exchanged(value(part), distance));
        }
        assign(fold.results, ruleOf(fold.kind).merge(fold.results, partners), Mask(size_, 1));
    }
}

Spread Walker::exchanged(const Spread& given, int mask) const {
    Spread taken;
    for (int w = 0; w < size_; ++w)
        taken.numbers.push_back(given.at(w ^ mask));
    return taken;
}

void Walker::perform(const op::Conditional& conditional, OperationId id, const Mask& mask) {
    Mask taken = where(mask, conditional.condition);
    if (any(taken))
        watcher_.entered(id);
    runBody(id, taken);
}

void Walker::perform(const op::Leave& leave, OperationId /*id*/, Mask& mask) {
    mask = where(mask, logicalNot(leave.condition));
}

void Walker::perform(const op::Assign& assign, OperationId /*id*/, const Mask& /*mask*/) {
    if (assign.value)
        values_.define(assign.result, value(assign.value));
}

void Walker::perform(const op::Declare& declare, OperationId /*id*/, const Mask& /*mask*/) {
    memory_.declare(declare);
}

void Walker::perform(const op::Shuffle& shuffle, OperationId /*id*/, const Mask& /*mask*/) {
    const int partner = int(value(shuffle.mask).at(0).bits);
    check(partner < graph_.machine.waveSize, "a shuffle stays within its wave");
    values_.define(shuffle.result, exchanged(value(shuffle.value), partner));
}

void Walker::perform(const op::Search& search, OperationId /*id*/, const Mask& /*mask*/) {
    const std::optional<std::int64_t> position = integer(search.position), hint = integer(search.hint);
    if (!position || !hint)
        return values_.define(search.result, Spread{});
    auto item = std::size_t(*hint);
    check(host_(search.starts, item).bits <= *position, "a search starts no later than its item");
    for (std::size_t end = host_.items(); end > item + 1;) {
        const std::size_t middle = (item + end) / 2;
        (host_(search.starts, middle).bits <= *position ? item : end) = middle;
    }
    values_.item = item;
    values_.define(search.result, std::int64_t(item));
}

void Walker::perform(const op::Load& load, OperationId id, const Mask& mask) {
    values_.define(load.result, access(Touch::Load, id, mask, load.result.type().lanes));
}
void Walker::perform(const op::Store& store, OperationId id, const Mask& mask) {
    access(Touch::Store, id, mask, store.value.type().lanes, value(store.value),
           integer(store.streaming).value_or(0) != 0);
}
void Walker::perform(const op::Prefetch& /*prefetch*/, OperationId id, const Mask& mask) {
    access(Touch::Prefetch, id, mask, 1);
}
void Walker::perform(const op::Atomic& atomic, OperationId id, const Mask& mask) {
    Spread held = access(Touch::Atomic, id, mask, 1, value(atomic.value));
    if (atomic.result)
        values_.define(atomic.result, std::move(held));
}

void Walker::perform(const op::Update& update, OperationId id, const Mask& mask) {
    access(Touch::Atomic, id, mask, 1, value(update.value), false, operationOf(update.kind));
}

void Walker::perform(const op::Scan& scan, OperationId id, const Mask& /*mask*/) {
    const bool isFirst = integer(graph_.variableOf(*graph_.control.parent(id))) == 0;
    assign(scan.results, ruleOf(scan.kind).merge(isFirst ? scan.starts : scan.results, scan.terms), Mask(size_, 1));
}

void Walker::perform(const op::SortKey& sort, OperationId id, const Mask& /*mask*/) {
    const std::int64_t iteration = integer(graph_.variableOf(*graph_.control.parent(id))).value();
    if (iteration == 0)
        keys_.clear();
    keys_.emplace(integer(sort.key).value(), iteration);
}

void Walker::perform(const op::SortedPlace& place, OperationId /*id*/, const Mask& /*mask*/) {
    values_.define(place.result, keys_.empty() ? 0 : keys_.extract(keys_.begin()).mapped());
}

Spread Walker::access(Touch::Kind kind, OperationId id, const Mask& mask, int lanes, const Spread& stored, bool streams,
                      Op combination) {
    const op::Place& place = *placeOf(graph_.control[id]);
    if (!memory_.isKnown(place.storage))
        return {lanes};
    const auto address = graph_.has(Property::Resolved) ? std::nullopt : graph_.mapper.find(id, Mapper::Role::Address);
    const Expr guard = guardOf(id, place.guard);
    const Mask active = where(mask, guard);
    const Spread offsets = value(address ? indices_.index(*address) : place.offset);
    const Spread firsts = value(place.endLane ? place.firstLane : 0);
    const Spread ends = value(place.endLane ? place.endLane : lanes);
    const bool writes = kind == Touch::Store || kind == Touch::Atomic;
    if (!offsets.isKnown() || !firsts.isKnown() || !ends.isKnown() || (writes && !stored.isKnown())) {
        if (writes)
            memory_.makeUnknown(place.storage);
        return {lanes};
    }
    Spread result{lanes, std::vector<Number>(std::size_t(size_) * lanes)};
    for (int w = 0; w < size_; ++w) {
        if (!active[w])
            continue;
        const int first = int(std::clamp<std::int64_t>(firsts.at(w).bits, 0, lanes));
        const int end = int(std::clamp<std::int64_t>(ends.at(w).bits, 0, lanes));
        if (first >= end)
            continue;
        const Storage& storage = graph_[place.storage];
        // Of a vector that is cut short, only whole lines stream.
        const bool fillsLine =
            end - first == lanes || (end - first) * sizeOf(storage.type) >= graph_.machine.cacheLineBytes;
        watcher_.touched({kind, storage.name, storage.kind, values_.item, offsets.at(w).bits + first, end - first,
                          workgroup_, w, !guard.isTrue() || bool(place.endLane), streams && fillsLine});
        for (int lane = first; lane < end && kind != Touch::Prefetch; ++lane) {
            const std::int64_t offset = offsets.at(w).bits + lane;
            const Number held = result.numbers[w * lanes + lane] = memory_.cell(place.storage, values_.item, w, offset);
            const Number written = kind == Touch::Store  ? stored.at(w, lane)
                                   : kind == Touch::Load ? held
                                                         : compute(combination, storage.type, held, stored.at(w, lane));
            if (kind != Touch::Load)
                memory_.cell(place.storage, values_.item, w, offset, &written);
        }
    }
    // It is quicker to compute with a value that all share.
    if (!std::memchr(mask.data() + 1, 1, mask.size() - 1))
        result.numbers.resize(lanes);
    return result;
}

} // namespace tileroll::interpret
