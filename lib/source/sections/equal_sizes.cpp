#include "sections/equal_sizes.hpp"

#include "expression/node.hpp"
#include "program/rewrite.hpp"

#include <map>
#include <set>

namespace tileroll::sections {
namespace {

constexpr std::int64_t mostSizesTried = 128;

/// Leaves the inside of what ranges over the items alone, so that N can become ItemMax(N).
Rewriter replacing(const Substitution& replacements) {
    return Rewriter([&replacements](const Expr& e, Rewriter&) {
        if (const auto found = replacements.find(e); found != replacements.end())
            return found->second;
        const bool overItems = isItemReduction(e.op());
        return overItems ? e : Expr();
    });
}

class Solver {
public:
    explicit Solver(const ir::Program& program) {
        for (const Buffer& buffer : program.buffers)
            for (const Axis& axis : buffer.shape)
                if (!axis.star.empty())
                    stars_.insert(axis.size);
        if (program.items)
            assume(equal(program.items, itemCount()));
        for (const ir::Requirement& requirement : program.requirements)
            for (const Expr& holds : conjunctsOf(requirement.holds))
                assume(holds);
    }

    const Substitution& solutions() const { return solutions_; }

private:
    void assume(const Expr& holds) {
        if (holds.op() != Op::Equal || !holds.operand(0).type().isIndex || holds.time() != Time::Plan)
            return;
        const Expr difference = replacing(solutions_)(holds.operand(0) - holds.operand(1));
        for (const Origin origin : {Origin::Size, Origin::ItemCount})
            for (const Expr& term : termsOf(difference))
                if (solve(term, term - difference, origin, holds) || solve(-term, difference - term, origin, holds))
                    return;
    }

    bool solve(const Expr& symbol, const Expr& value, Origin origin, const Expr& holds) {
        if (symbol.asVariable() == nullptr || symbol.asVariable()->origin != origin || stars_.contains(symbol))
            return false;
        // What holds for every item says nothing when there are none.
        if (holds.perItem() && !symbol.perItem())
            return false;
        const Substitution solution{{symbol, value}};
        Rewriter rewrite = replacing(solution);
        if (rewrite(value) != value)
            return false;
        for (auto& [other, otherValue] : solutions_)
            otherValue = rewrite(otherValue);
        solutions_.emplace(symbol, value);
        return true;
    }

    std::set<Expr> stars_;
    Substitution solutions_;
};

void rewriteSizes(ir::Program& program, const std::function<Expr(const Expr&)>& rewrite) {
    for (ir::Requirement& requirement : program.requirements)
        requirement.holds = rewrite(requirement.holds);
    for (Buffer& buffer : program.buffers)
        for (Axis& axis : buffer.shape)
            if (axis.star.empty())
                axis.size = rewrite(axis.size);
    for (ir::DeviceSplit& split : program.deviceSplits)
        split.length = rewrite(split.length);
    for (ir::Value& value : program.values)
        ir::rewriteExpressions(value, rewrite);
}

/// Each size symbol whose smallest values the requirements rule out, and the least that they leave.
std::map<Expr, std::int64_t> leastSizes(const ir::Program& program) {
    std::map<Expr, std::int64_t> least;
    for (const ir::Requirement& requirement : program.requirements) {
        const std::vector<Expr> symbols = variablesOf(requirement.holds);
        if (symbols.size() != 1 || symbols[0].asVariable()->origin != Origin::Size ||
            symbols[0].asVariable()->lowest != Expr(0))
            continue;
        std::int64_t& size = least[symbols[0]];
        while (size < mostSizesTried && replacing({{symbols[0], size}})(requirement.holds).isFalse())
            ++size;
    }
    std::erase_if(least, [](const auto& entry) { return entry.second == 0; });
    return least;
}

/// A slice is clamped to its axis: x[4:] has max(K - 4, 0) elements. Often the requirements say which it is.
void dropNeedlessClamps(ir::Program& program) {
    Substitution toBounded;
    Substitution fromBounded;
    for (const auto& [symbol, size] : leastSizes(program)) {
        Variable bounded = *symbol.asVariable();
        bounded.lowest = size;
        toBounded.emplace(symbol, variable(bounded));
        fromBounded.emplace(variable(bounded), symbol);
    }
    if (toBounded.empty())
        return;
    Rewriter bound(std::move(toBounded));
    Rewriter unbound(std::move(fromBounded));
    rewriteSizes(program, [&](const Expr& e) { return unbound(bound(e)); });
}

} // namespace

ir::Program withEqualSizesUnified(ir::Program program) {
    dropNeedlessClamps(program);
    const Solver solver(program);
    if (!solver.solutions().empty())
        rewriteSizes(program, replacing(solver.solutions()));
    return program;
}

} // namespace tileroll::sections
