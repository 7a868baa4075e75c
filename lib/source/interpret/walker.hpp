// Runs a KernelGraph at any stage, with no compiler. The tests run all of it on real tensors. `explain` runs only the
// part that hands out tiles, on memory whose contents are unknown.
//
// Whatever dangles is a loop. Workgroups run one after another, and their work-items in lock step, so it cannot find a
// missing barrier: the emulator does that. It has no f16, no 8-bit floats, no Dot, no Copy and no matrix instructions,
// and it runs a vectorised loop a lane at a time.
//
// What is computed from unknown memory is unknown. A branch on it is not taken, and a loop that it could end ends.
#pragma once

#include "interpret/graph_memory.hpp"
#include "interpret/graph_values.hpp"

namespace tileroll::interpret {

class Walker {
public:
    /// Follows the first `workitems` of each workgroup.
    Walker(const KernelGraph& graph, HostValues& host, GraphMemory& memory, Watcher& watcher, int workitems);

    /// `workgroups` are those of a persistent launch; any other has one for each tile. Throws InternalError for an
    /// access outside its storage.
    void run(std::int64_t workgroups);

    /// For the watcher: where the walk is, and the first work-item's value of an integer there.
    std::int64_t workgroup() const { return workgroup_; }
    std::size_t item() const { return values_.item; }
    std::optional<std::int64_t> integer(const Expr& e);

private:
    /// By work-item.
    using Mask = std::vector<char>;

    void runDangling();
    void runTiles(const Path& path, std::size_t level);
    void runBody(OperationId parent, Mask& mask);
    /// Whether the body goes on.
    bool runOperation(OperationId id, Mask& mask);

    Spread value(const Expr& e);
    Mask where(Mask mask, const Expr& condition);
    Expr guardOf(OperationId id, const Expr& own);

    template <class Other>
        requires std::is_empty_v<Other> || std::is_same_v<Other, op::Fence>
    void perform(const Other& /*other*/, OperationId /*id*/, const Mask& /*mask*/) {}
    void perform(const op::ForLoop& loop, OperationId id, const Mask& outside);
    void perform(const op::Fold& fold, OperationId id, const Mask& mask);
    void perform(const op::Conditional& conditional, OperationId id, const Mask& mask);
    void perform(const op::Function& /*function*/, OperationId id, Mask& mask) { runBody(id, mask); }
    void perform(const op::Leave& leave, OperationId id, Mask& mask);
    void perform(const op::Assign& assign, OperationId id, const Mask& mask);
    void perform(const op::Declare& declare, OperationId id, const Mask& mask);
    void perform(const op::Shuffle& shuffle, OperationId id, const Mask& mask);
    void perform(const op::Search& search, OperationId id, const Mask& mask);
    void perform(const op::Load& load, OperationId id, const Mask& mask);
    void perform(const op::Store& store, OperationId id, const Mask& mask);
    void perform(const op::Prefetch& prefetch, OperationId id, const Mask& mask);
    void perform(const op::Atomic& atomic, OperationId id, const Mask& mask);
    void perform(const op::Update& update, OperationId id, const Mask& mask);
    void perform(const op::Scan& scan, OperationId id, const Mask& mask);
    void perform(const op::Dot& dot, OperationId /*id*/, const Mask& /*mask*/) {
        memory_.makeUnknown(dot.sums.storage);
    }
    void perform(const op::Copy& copy, OperationId /*id*/, const Mask& /*mask*/) {
        memory_.makeUnknown(copy.place.storage);
    }
    void perform(const op::SortKey& sort, OperationId id, const Mask& mask);
    void perform(const op::SortedPlace& place, OperationId id, const Mask& mask);

    std::vector<OperationId> foldsEndingWith(OperationId loop) const;
    void combineWorkitems(const op::Fold& fold);
    /// All the parts at once, in the work-items of `mask`.
    void assign(const FoldState& variables, const FoldState& values, const Mask& mask);
    /// What each work-item gets from the one whose number is its own xor `mask`.
    Spread exchanged(const Spread& given, int mask) const;
    Spread access(Touch::Kind kind, OperationId id, const Mask& mask, int lanes, const Spread& stored = {},
                  bool streams = false, Op combination = Op::Add);

    const KernelGraph& graph_;
    HostValues& host_;
    GraphMemory& memory_;
    Watcher& watcher_;
    int size_;
    IndexWalker indices_;
    GraphValues values_;
    std::int64_t workgroup_ = 0;
    std::map<OperationId, Expr> guards_;
    /// The keys of a sort that is not yet tiled, each with its iteration.
    std::multimap<std::int64_t, std::int64_t> keys_;
    std::map<OperationId, std::vector<OperationId>> bodies_;
};

} // namespace tileroll::interpret
