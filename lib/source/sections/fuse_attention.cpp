#include "sections/fuse_attention.hpp"
#include "sections/refine.hpp"
#include "sections/repair.hpp"
#include "sections/views.hpp"

#include <algorithm>
#include <set>

namespace tileroll::sections {
namespace {

constexpr std::size_t mostScoreProducts = 3;
// Apart from every axis of a store or a draft.
constexpr int scoresDepthAxis = 3000;

class AttentionFuser {
public:
    AttentionFuser(const ir::Program& program, Inliner& inliner, Store store,
                   const std::function<bool(ir::ValueId)>& mayFuse)
        : program_(program), inliner_(inliner), store_(std::move(store)), mayFuse_(mayFuse) {}

    std::optional<Store> run(const Expr& use) {
        const Expr lead = secondProduct().value_or(use);
        const ir::Value& value = program_[valueOf(lead)];
        const std::vector<Expr> extents = reducedExtents(program_, value);
        const Index index = indexOf(lead);
        if (store_.outer || store_.perItem != value.perItem || extents.size() != 1 ||
            std::ranges::any_of(index, readsMemory) || axesIn(index).size() != store_.axes.size() ||
            !isOneToOne(index, store_.axes, value.shape))
            return std::nullopt;
        key_ = store_.rangeOver(extents).index.front();
        if (!(is<ir::Product>(value) ? fuseProduct(lead) : fuseReduction(lead)))
            return std::nullopt;
        for (std::set<Expr> refused; const std::optional<Expr> next = lastFold(refused);)
            if (is<ir::Product>(program_[valueOf(*next)]) || !fuseReduction(*next))
                refused.insert(*next);
        for (const Expr& scores : scores_)
            store_.rewrite(Rewriter(Substitution{{scores, productOf(scores)}}));
        // Heads that share their keys become an axis of their own.
        splitOwnAxes(store_);
        store_.outer = store_.axes;
        store_.isClosed = true;
        return std::move(store_);
    }

private:
    bool has(const Expr& pending, AttentionRole role) const { return inliner_.attention()[valueOf(pending)] == role; }

    /// The pending folds that the store may take, and that nothing needs before the pass has ended.
    std::vector<Expr> pendingFolds() const {
        std::vector<Expr> uses = termsIn(rootsOf(store_.assignments), Term::Pending);
        std::erase_if(uses, [&](const Expr& use) {
            return !has(use, AttentionRole::Fold) || !mayFuse_(valueOf(use)) || store_.needsEarly(use);
        });
        return uses;
    }

    std::optional<Expr> secondProduct() const {
        const std::vector<Expr> uses = pendingFolds();
        for (const Expr& use : uses)
            if (is<ir::Product>(program_[valueOf(use)]) && std::ranges::count(uses, sourceOf(use), sourceOf) == 1)
                return use;
        return std::nullopt;
    }

    std::optional<Expr> lastFold(const std::set<Expr>& refused) const {
        std::vector<Expr> uses = pendingFolds();
        std::erase_if(uses, [&](const Expr& use) { return refused.contains(use); });
        return uses.empty() ? std::nullopt : std::optional(std::ranges::max(uses, {}, sourceOf));
    }

    /// The scores in `term` that run along the keys by their rows or by their columns.
    std::vector<Expr> scoresIn(const Expr& term) const {
        std::vector<Expr> found = termsIn({&term, 1}, Term::Pending);
        std::erase_if(found, [&](const Expr& use) {
            const Index index = indexOf(use);
            const auto moves = [&](const Expr& position) { return dependsOn(position, key_); };
            return !has(use, AttentionRole::Scores) || std::ranges::any_of(index, readsMemory) ||
                   std::ranges::count_if(index, moves) != 1 || std::none_of(index.end() - 2, index.end(), moves);
        });
        return found;
    }

    /// The first fold chooses the scores, and the others must make do with those.
    bool takesScoresOf(const Expr& term) {
        const std::vector<Expr> wanted = scoresIn(term);
        if (!scores_.empty())
            return std::ranges::all_of(wanted, [&](const Expr& scores) { return contains(scores_, scores); });
        if (wanted.empty() || wanted.size() > mostScoreProducts ||
            std::ranges::count(wanted, wanted.front().type(), &Expr::type) != std::ssize(wanted))
            return false;
        scores_ = wanted;
        return true;
    }

    Expr termOfFold(const Expr& use, std::size_t operand, const Expr& position) {
        const ir::Value& value = program_[valueOf(use)];
        return inliner_.element(value.operands[operand], termIndex(value, operand, indexOf(use), {position}));
    }

    /// How many terms a reduction has beyond the keys, as with a sink; nothing if it does not fit them.
    std::optional<std::int64_t> extraTermsOf(const Expr& use) const {
        const std::vector<Expr> extents = reducedExtents(program_, program_[valueOf(use)]);
        const auto extra = extents.size() == 1 ? (extents.front() - extentOf(key_)).asInteger() : std::nullopt;
        return extra >= 0 && extra <= mostUnrolledTerms ? extra : std::nullopt;
    }

    bool isMaximumOf(const Expr& use, const Expr& terms) {
        if (std::get<ir::Reduce>(program_[valueOf(use)].operation).kind != ReduceKind::Max)
            return false;
        for (std::int64_t first = 0; first <= extraTermsOf(use).value_or(-1); ++first)
            if (termOfFold(use, 0, key_ + first) == terms)
                return true;
        return false;
    }

    RepairedSum repaired(const Expr& term, DataType rounded) {
        if (term.type() != scores_.front().type())
            return {term};
        const auto isRowValue = [&](const Expr& use) {
            return has(use, AttentionRole::Fold) && is<ir::Reduce>(program_[valueOf(use)]) && !dependsOn(use, key_);
        };
        return repair({key_, isRowValue, std::bind_front(&AttentionFuser::isMaximumOf, this), rounded}, term);
    }

    Expr plainFold(ReduceKind kind, DataType type, const Expr& term) const {
        return fold(computeType(type),
                    {"", kind, Fold::Role::AlongKeys, ruleOf(kind).init(type).front(), term, {key_}});
    }

    /// `parts` has the new terms, but for their exponent.
    Expr originalSum(const RepairedSum& sum, Fold parts) {
        const DataType type = sum.weight.type().element;
        Expr top;
        if (sum.exponent) {
            exponent_ = parts.exponent = sum.exponent;
            parts.kind = ReduceKind::LogSumExp;
            top = plainFold(ReduceKind::Max, type, exponent_);
        }
        const Expr total = fold(type, parts), original = sum.original(total, top);
        // A sum of no terms is zero, even where a factor that has moved out of it is not finite.
        const Expr counted = plainFold(ReduceKind::Sum, DataType::I64, cast(DataType::I64, sum.counts));
        const Expr hasTerms = sum.counts.isTrue() ? less(0, extentOf(key_)) : less(zero(DataType::I64), counted);
        return original == total ? total : select(hasTerms, original, zero(type));
    }

    bool replace(const Expr& use, const Expr& value) {
        store_.rewrite(Rewriter(Substitution{{use, value}}));
        if (mustBeComputedOnce(program_[valueOf(use)]))
            store_.computedOnce.insert(valueOf(use));
        return true;
    }

    bool fuseProduct(const Expr& use) {
        const ir::Value& value = program_[valueOf(use)];
        const AttentionRole left = inliner_.attention()[value.operands[0]];
        const std::size_t side = left == AttentionRole::Scores || left == AttentionRole::Weights ? 0 : 1;
        const Expr term = termOfFold(use, side, key_);
        if (term.type() != use.type() || !takesScoresOf(term) || scores_.front().type() != use.type())
            return false;
        const DataType rounded = program_[value.operands[side]].type;
        const RepairedSum sum = repaired(term, rounded);
        const Expr values = inliner_.factor(value.operands[1 - side], termIndex(value, 1 - side, indexOf(use), {key_}));
        return replace(
            use,
            originalSum(
                sum, {value.name, ReduceKind::Sum, Fold::Role::OfValues, cast(rounded, sum.weight), values, {key_}}));
    }

    bool fuseReduction(const Expr& use) {
        const ir::Value& value = program_[valueOf(use)];
        const ReduceKind kind = std::get<ir::Reduce>(value.operation).kind;
        const std::int64_t extra = extraTermsOf(use).value_or(-1);
        if (ruleOf(kind).parts.size() > 1 || std::ranges::any_of(indexOf(use), readsMemory))
            return false;
        for (std::int64_t first = 0; first <= extra; ++first) {
            const Expr term = termOfFold(use, 0, key_ + first);
            if (!takesScoresOf(term))
                continue;
            Expr result = plainFold(kind, value.type, term);
            if (kind == ReduceKind::Sum && isFloat(value.type)) {
                const RepairedSum sum = repaired(term, term.type().element);
                if (sum.exponent && exponent_ && sum.exponent != exponent_)
                    return false;
                result = originalSum(sum, partsOf(plainFold(kind, value.type, sum.weight)));
            }
            for (std::int64_t k = 0; k < extra; ++k)
                result = combine(kind, result, termOfFold(use, 0, k < first ? Expr(k) : extentOf(key_) + k));
            return replace(use, result);
        }
        return false;
    }

    /// With the keys as its second factor.
    Expr productOf(const Expr& scores) {
        const ir::Value& value = program_[valueOf(scores)];
        const Index index = indexOf(scores);
        const Expr depth = axisOver(reducedExtents(program_, value).front(), scoresDepthAxis);
        const auto factor = [&](std::size_t side) {
            return inliner_.factor(value.operands[side], termIndex(value, side, index, {depth}));
        };
        const std::size_t keys = dependsOn(index.back(), key_) ? 1 : 0;
        return fold(scores.type().element, {value.name.empty() ? "score" : value.name,
                                            ReduceKind::Sum,
                                            Fold::Role::Scores,
                                            factor(1 - keys),
                                            factor(keys),
                                            {depth}});
    }

    const ir::Program& program_;
    Inliner& inliner_;
    Store store_;
    const std::function<bool(ir::ValueId)>& mayFuse_;
    Expr key_;
    std::vector<Expr> scores_;
    /// One pass repairs its sums by one maximum.
    Expr exponent_;
};

} // namespace

std::optional<Store> fuseAttention(const ir::Program& program, Inliner& inliner, Store store, const Expr& use,
                                   const std::function<bool(ir::ValueId)>& mayFuse) {
    return AttentionFuser(program, inliner, std::move(store), mayFuse).run(use);
}
} // namespace tileroll::sections
