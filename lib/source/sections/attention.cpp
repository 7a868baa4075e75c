#include "sections/attention.hpp"
#include "sections/temporaries.hpp"
#include "sections/views.hpp"

#include <algorithm>
#include <optional>
#include <set>

namespace tileroll::sections {
namespace {

// Longer ways from a product are a model's residual stream, and following each would take quadratic time.
constexpr std::size_t mostWeights = 256;
constexpr int widestHead = 256;

/// Where a product's result goes.
struct Reach {
    std::set<ir::ValueId> weights;
    std::set<ir::ValueId> folds{};
};

bool hasExp(const ir::Value& value) {
    bool found = false;
    if (const auto* map = std::get_if<ir::Map>(&value.operation))
        walk(map->body, [&](const Expr& e) { return !(found = found || e.op() == Op::Exp || e.op() == Op::Exp2); });
    return found;
}

Expr forEveryItem(const Expr& size) {
    const Expr bound = plannedBound(size);
    return bound.perItem() ? apply(Op::ItemMax, {bound}) : bound;
}

class AttentionFinder {
public:
    explicit AttentionFinder(const ir::Program& program)
        : program_(program), users_(program.values.size()), found_{std::vector<AttentionRole>(program.values.size())} {
        for (std::size_t id = 0; id < users_.size(); ++id)
            for (const ir::ValueId operand : program.values[id].operands)
                users_[std::size_t(operand)].push_back(ir::ValueId(id));
        for (const ir::Output& output : program.outputs)
            stored_.insert(output.value);
        for (const ir::DeviceSplit& split : program.deviceSplits)
            stored_.insert(split.sizes);
    }

    Attention run(Attention::Forms forms) {
        for (const Attention::Forms form : {Attention::Forms::Softmax, Attention::Forms::Any})
            for (std::size_t id = 0; form <= forms && id < users_.size(); ++id)
                if (const std::optional<Reach> reach = reachOf(ir::ValueId(id)))
                    if (form == Attention::Forms::Softmax
                            ? std::get<ir::Product>(program_.values[id].operation).isScores || hasSoftmax(*reach)
                            : mayPay(ir::ValueId(id), *reach))
                        mark(ir::ValueId(id), *reach);
        return found_;
    }

private:
    bool isFold(const ir::Value& value) const {
        return (is<ir::Reduce>(value) || is<ir::Product>(value)) && !isUnrolled(program_, value);
    }

    std::vector<ir::ValueId> productsIn(const Reach& reach) const {
        std::vector<ir::ValueId> products(reach.folds.begin(), reach.folds.end());
        std::erase_if(products, [&](ir::ValueId id) { return !is<ir::Product>(program_[id]); });
        return products;
    }

    /// Nothing unless it is a product that reaches another, and nothing else needs its elements.
    std::optional<Reach> reachOf(ir::ValueId scores) const {
        const ir::Value& first = program_[scores];
        if (!is<ir::Product>(first) || !isFold(first) || !isFloat(first.type) || found_[scores] != AttentionRole::None)
            return std::nullopt;
        Reach reach{{scores}};
        // Users come later, so the walk through the set meets those that it adds.
        for (const ir::ValueId id : reach.weights) {
            if (stored_.contains(id) || reach.weights.size() > mostWeights)
                return std::nullopt;
            for (const ir::ValueId user : users_[std::size_t(id)]) {
                const ir::Value& value = program_[user];
                if (!isFold(value) && !is<ir::Map>(value) && !isView(value))
                    return std::nullopt;
                (isFold(value) ? reach.folds : reach.weights).insert(user);
            }
        }
        return productsIn(reach).empty() ? std::nullopt : std::optional(reach);
    }

    /// Whether some weights are an exponential that follows a maximum.
    bool hasSoftmax(const Reach& reach) const {
        std::set<ir::ValueId> followers;
        for (const ir::ValueId id : reach.folds)
            if (const auto* reduce = std::get_if<ir::Reduce>(&program_[id].operation))
                if (reduce->kind == ReduceKind::Max)
                    followers.insert(id);
        for (const ir::ValueId id : followers) {
            if (id > *reach.weights.rbegin())
                break;
            if (reach.weights.contains(id) && hasExp(program_[id]))
                return true;
            followers.insert(users_[std::size_t(id)].begin(), users_[std::size_t(id)].end());
        }
        return false;
    }

    /// If so, adds what the plan must find.
    bool mayPay(ir::ValueId scores, const Reach& reach) {
        const std::vector<ir::ValueId> products = productsIn(reach);
        const ir::Value& second = program_[products.front()];
        const bool isLeft = reach.weights.contains(second.operands[0]);
        if (products.size() > 1 || found_[products.front()] != AttentionRole::None ||
            isLeft == reach.weights.contains(second.operands[1]) ||
            std::ranges::none_of(reach.weights, [&](ir::ValueId id) { return is<ir::Map>(program_[id]); }))
            return false;
        const Expr head = max(forEveryItem(reducedExtents(program_, program_[scores]).front()),
                              forEveryItem(second.shape.end()[isLeft ? -1 : -2]));
        const Expr pays =
            lessEqual(head, widestHead) & less(head, forEveryItem(reducedExtents(program_, second).front()));
        if (!pays.isFalse())
            found_.pays = found_.pays & pays;
        return !pays.isFalse();
    }

    void mark(ir::ValueId scores, const Reach& reach) {
        for (const ir::ValueId id : reach.weights)
            found_.roles[std::size_t(id)] = id == scores ? AttentionRole::Scores : AttentionRole::Weights;
        for (const ir::ValueId id : reach.folds)
            found_.roles[std::size_t(id)] = AttentionRole::Fold;
    }

    const ir::Program& program_;
    std::vector<std::vector<ir::ValueId>> users_;
    std::set<ir::ValueId> stored_;
    Attention found_;
};

} // namespace

Attention findAttention(const ir::Program& program, Attention::Forms forms) {
    return AttentionFinder(program).run(forms);
}
} // namespace tileroll::sections
