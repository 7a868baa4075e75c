#include "transforms/vector.hpp"

#include "analysis/access_patterns.hpp"
#include "transforms/vector/lane_layout.hpp"
#include "transforms/vector/lanes.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>

namespace tileroll {
namespace {

constexpr double typicalIterations = 8;

std::int64_t dealtPosition(std::int64_t lane, int lanes) {
    return LaneLayout::unzipped(lanes).inverse().sourceOf(int(lane));
}

bool isCast(const Expr& e, DataType from, DataType to) {
    return e.op() == Op::Cast && e.type().element == to && e.operand(0).type().element == from;
}

/// Rewrites the operations of one path, in order.
class Dealer {
public:
    Dealer(const KernelGraph& graph, const Path& path) : graph_(graph) { findRegisters(path); }

    Operation rewritten(OperationId id) {
        const auto isLoop = [&](OperationId above) { return graph_.control.find<op::ForLoop>(above) != nullptr; };
        weight_ = std::pow(typicalIterations, std::ranges::count_if(graph_.control.ancestors(id), isLoop));
        Operation operation = graph_.control[id];
        op::Place* place = placeOf(operation);
        const int lanes = place && registers_.contains(place->storage) ? registers_.at(place->storage) : 0;
        auto* store = std::get_if<op::Store>(&operation);
        auto* assign = std::get_if<op::Assign>(&operation);
        const Expr result = resultOf(operation);
        if (lanes > 0 && (store ? store->value : result).type().lanes == 1) {
            const std::int64_t offset = *place->offset.asInteger();
            place->offset = offset / lanes * lanes + dealtPosition(offset % lanes, lanes);
        }
        const bool holdsDealt = lanes > 0 || assign;
        if (holdsDealt && result && isDealt(result.type()))
            dealtVariables_.insert(result);
        const Expr* held = !holdsDealt ? nullptr : store ? &store->value : assign ? &assign->value : nullptr;
        forEachExpr(operation, [&](Expr& e) { e = &e == held && isDealt(e.type()) ? dealt_(e) : natural_(e); });
        return operation;
    }

    /// A permutation costs about what two conversions save.
    bool pays() const { return conversions_ > 2 * permutations_; }

private:
    bool isDealt(Type type) const {
        return type.lanes * sizeOf(DataType::F32) > graph_.machine.vectorBytes && type.element != DataType::BF16;
    }

    /// Those that are used only as whole vectors of one length, and as single lanes at known places.
    void findRegisters(const Path& path) {
        std::map<StorageId, std::vector<std::pair<const op::Place*, Type>>> uses;
        for (const OperationId id : graph_.control.descendants(path.root)) {
            const op::Place* place = placeOf(graph_.control[id]);
            const auto* store = graph_.control.find<op::Store>(id);
            if (place && graph_[place->storage].kind == Storage::Kind::Register)
                uses[place->storage].emplace_back(place, (store ? store->value : resultOf(graph_.control[id])).type());
        }
        for (const auto& [storage, accesses] : uses) {
            const Type widest = std::ranges::max(accesses, {}, [](auto& use) { return use.second.lanes; }).second;
            const auto fits = [&](const auto& use) {
                const auto& [place, type] = use;
                return type.lanes == 1 ? place->offset.asInteger().has_value()
                                       : type == widest && isMultipleOf(place->offset, type.lanes).isTrue();
            };
            if (isDealt(widest) && std::ranges::all_of(accesses, fits))
                registers_[storage] = widest.lanes;
        }
    }

    Expr permuted(const Expr& e, bool deals) {
        const LaneLayout dealt = LaneLayout::unzipped(e.type().lanes);
        // The compiler folds it into a constant, or into packing the lanes.
        permutations_ += variablesOf(e).empty() || e.op() == Op::Pack ? 0 : weight_;
        return shuffled(deals ? dealt : dealt.inverse(), {e});
    }

    Expr converted(DataType type, const char* function, const Expr& operand) {
        conversions_ += weight_;
        return call(Type(type, operand.type().lanes), function, {operand});
    }

    /// Whether each of its lanes comes from the same lane of dealt operands.
    bool keepsLanes(const Expr& e) const {
        return !e.asVariable() && e.op() != Op::Pack && e.op() != Op::Permute && e.op() != Op::Call &&
               std::ranges::all_of(e.operands(),
                                   [&](const Expr& o) { return o.type().lanes == 1 || isDealt(o.type()); });
    }

    bool isBornDealt(const Expr& e) const {
        return isDealt(e.type()) &&
               (dealtVariables_.contains(e) || isCast(e, DataType::BF16, DataType::F32) || keepsLanes(e));
    }

    Expr toDealt(const Expr& e) {
        if (e.type().lanes == 1)
            return natural_(e);
        if (!isBornDealt(e))
            return permuted(natural_(e), true);
        if (!isCast(e, DataType::BF16, DataType::F32))
            return {};
        const Expr& narrow = e.operand(0);
        return isCast(narrow, DataType::F32, DataType::BF16)
                   ? converted(DataType::F32, "round_to_bf16", dealt_(narrow.operand(0)))
                   : converted(DataType::F32, "widen_dealt", natural_(narrow));
    }

    Expr toNatural(const Expr& e) {
        if (const auto kind = kindOfFold(e); kind && isBornDealt(e.operand(0)))
            return foldOfLanes(*kind, dealt_(e.operand(0)));
        if (e.op() == Op::Extract && isBornDealt(e.operand(0)))
            return apply(Op::Extract,
                         {dealt_(e.operand(0)), dealtPosition(*e.operand(1).asInteger(), e.operand(0).type().lanes)});
        if (isCast(e, DataType::F32, DataType::BF16) && isDealt(e.operand(0).type()))
            return converted(DataType::BF16, "narrow_dealt", dealt_(e.operand(0)));
        return isBornDealt(e) && e.op() != Op::Broadcast ? permuted(dealt_(e), false) : Expr();
    }

    const KernelGraph& graph_;
    /// Each with the length of its vectors.
    std::map<StorageId, int> registers_;
    std::unordered_set<Expr> dealtVariables_;
    Rewriter dealt_{[this](const Expr& e, Rewriter&) { return toDealt(e); }};
    Rewriter natural_{[this](const Expr& e, Rewriter&) { return toNatural(e); }};
    /// How often the present operation runs.
    double weight_ = 1;
    double conversions_ = 0;
    double permutations_ = 0;
};

using Rewritten = std::vector<std::pair<OperationId, Operation>>;

class DealLanes : public SiteTransform<Rewritten> {
public:
    DealLanes()
        : SiteTransform("deal_lanes", Need::Optimising, "paths that mostly convert bf16",
                        {.needs = {Property::Resolved}}) {}

private:
    std::vector<Rewritten> find(const KernelGraph& graph) const override {
        std::vector<Rewritten> found;
        if (!graph.machine.permutesLanes || std::ranges::count(graph.storages, DataType::BF16, &Storage::type) == 0)
            return found;
        for (const Path& path : graph.paths) {
            Dealer dealer(graph, path);
            Rewritten operations;
            for (const OperationId id : graph.control.descendants(path.root))
                operations.emplace_back(id, dealer.rewritten(id));
            if (dealer.pays())
                found.push_back(std::move(operations));
        }
        return found;
    }

    void change(KernelGraph& graph, const Rewritten& operations) const override {
        for (const auto& [id, operation] : operations)
            graph.control[id] = operation;
    }
};

} // namespace

std::unique_ptr<Transform> makeDealLanes() {
    return std::make_unique<DealLanes>();
}

} // namespace tileroll
