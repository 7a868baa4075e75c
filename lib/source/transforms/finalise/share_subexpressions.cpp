#include "transforms/finalise.hpp"

#include "analysis/scopes.hpp"
#include "support/stack.hpp"

#include <algorithm>

namespace tileroll {
namespace {

// Deeper expressions are hard to read, and compilers limit nesting.
constexpr int deepestInline = 10;

bool isLeaf(const Expr& e) {
    // A negated index prints as a subtraction.
    if (e.op() == Op::Mul && e.operands().size() == 2 && e.operand(0) == Expr(-1))
        return isLeaf(e.operand(1));
    return e.asVariable() || (e.time() == Time::Generation && (e.op() == Op::Constant || e.op() == Op::Broadcast));
}

/// What a slot of an operation is for. It names the indices in an index's slot, and the conditions in a guard's.
struct Purpose {
    std::string name{};
    bool isIndex = true;
};

Purpose purposeOf(const KernelGraph& graph, const Operation& operation, const Expr& slot) {
    if (const auto* loop = std::get_if<op::ForLoop>(&operation))
        return {loop->name + (&slot == &loop->begin ? "_begin" : "_end")};
    const op::Place* place = placeOf(operation);
    if (!place)
        return {};
    const std::string& storage = graph[place->storage].name;
    if (&slot == &place->guard)
        return {storage + "_inside", false};
    if (&slot == &place->firstLane || &slot == &place->endLane)
        return {storage + "_lanes"};
    return &slot == &place->offset ? Purpose{storage + "_offset"} : Purpose{};
}

std::string nameFor(const Expr& e, const Purpose& purpose) {
    if (!purpose.name.empty() && e.type().isIndex == purpose.isIndex)
        return purpose.name;
    const bool converts = e.op() == Op::Cast || (e.op() == Op::Call && e.operands().size() == 1);
    if (converts && e.operand(0).asVariable() && isFloat(e.type().element))
        return e.operand(0).asVariable()->name + "_" + std::string(nameOf(e.type().element));
    if (e.op() == Op::Broadcast && e.operand(0).asVariable())
        return e.operand(0).asVariable()->name + "_lanes";
    const bool isIndex =
        e.type().isIndex || (e.op() == Op::Cast && e.operand(0).type().isIndex && !isFloat(e.type().element));
    return isIndex ? "index" : e.type().element == DataType::Bool ? "holds" : "value";
}

/// Moves what a loop does not change to before that loop.
class Hoister {
public:
    explicit Hoister(KernelGraph& graph) : graph_(graph) {}

    /// Nothing leaves a function, or a path: it would hold registers through all the others.
    void run(OperationId parent, bool inPath) {
        scopes_.push_back({graph_.control.find<op::ForLoop>(parent) != nullptr, {}, {}, {}});
        const int level = int(scopes_.size()) - 1;
        const bool startsPath = std::ranges::count(graph_.paths, parent, &Path::root) > 0;
        const int outerFloor = floor_;
        if (!inPath || graph_.control.find<op::Function>(parent))
            floor_ = level;
        if (const Expr counter = resultOf(graph_.control[parent]))
            levels_[counter] = level;

        for (const OperationId id : graph_.control.body(parent)) {
            scopes_.back().current = id;
            forEachExpr(graph_.control[id], [&](Expr& e) {
                purpose_ = purposeOf(graph_, graph_.control[id], e);
                e = placed(e, level);
            });
            if (!graph_.control.body(id).empty())
                run(id, inPath || startsPath);
            else if (const Expr result = resultOf(graph_.control[id]))
                levels_[result] = level;
        }
        floor_ = outerFloor;
        scopes_.pop_back();
    }

private:
    struct Scope {
        bool isLoop;
        OperationId current;
        Substitution named;
        Substitution rewritten;
    };

    int levelOf(const Expr& e) {
        if (stackIsLow())
            return onNewStack([&] { return levelOf(e); });
        if (const auto known = levels_.find(e); known != levels_.end())
            return known->second;
        int level = 0;
        for (const Expr& operand : e.operands())
            level = std::max(level, levelOf(operand));
        return e.asVariable() ? level : levels_[e] = level;
    }

    /// The scope just outside the outermost loop, between it and `from`, that does not change `e`.
    int homeOf(const Expr& e, int from) {
        for (int level = std::max(levelOf(e), floor_); level < from; ++level)
            if (scopes_[level + 1].isLoop)
                return level;
        return from;
    }

    /// `e` for use in the scope at `level`.
    Expr placed(const Expr& e, int level) {
        if (stackIsLow())
            return onNewStack([&] { return placed(e, level); });
        if (isLeaf(e))
            return e;
        if (const auto known = scopes_[level].rewritten.find(e); known != scopes_[level].rewritten.end())
            return known->second;
        const int home = homeOf(e, level);
        const bool addsConstant = e.type().isIndex && e.op() == Op::Add && termsOf(e).back().asInteger();
        const Expr result = home < level && !addsConstant ? named(e, home) : rebuilt(e, level);
        return scopes_[level].rewritten[e] = result;
    }

    Expr named(const Expr& e, int level) {
        if (const auto known = scopes_[level].named.find(e); known != scopes_[level].named.end())
            return known->second;
        const Expr value = placed(e, level);
        if (isLeaf(value))
            return value;
        const Expr name = graph_.localFor(nameFor(value, purpose_), value);
        graph_.control.insertBefore(scopes_[level].current, {graph_.control.add(op::Assign{name, value})});
        levels_[name] = level;
        return scopes_[level].named[e] = name;
    }

    Expr rebuilt(const Expr& e, int level) {
        std::vector<Expr> here;
        std::vector<Expr> outside;
        const bool regroups = (e.type().isIndex && (e.op() == Op::Add || e.op() == Op::Mul)) ||
                              (e.op() == Op::And && e.type() == DataType::Bool);
        for (const Expr& operand : e.operands()) {
            // A constant costs nothing in an address, and leaving it lets unrolled copies share the rest.
            if (regroups && operand.op() != Op::Constant && homeOf(operand, level) < level)
                outside.push_back(operand);
            else
                here.push_back(placed(operand, level));
        }
        if (!outside.empty())
            here.push_back(placed(outside.size() == 1 ? outside.front() : apply(e.op(), outside), level));
        return regroups ? apply(e.op(), std::move(here)) : withOperands(e, std::move(here));
    }

    KernelGraph& graph_;
    std::vector<Scope> scopes_;
    int floor_ = 0;
    Purpose purpose_;
    std::unordered_map<Expr, int> levels_;
};

/// Names what one body uses twice, or nests too deeply.
class Sharer {
public:
    Sharer(KernelGraph& graph, const Sharer* outer) : graph_(graph), outer_(outer) {}

    void run(OperationId parent) {
        const std::vector<OperationId> body = graph_.control.body(parent);
        for (const OperationId id : body)
            if (!isElse(id))
                for (const Expr& e : expressionsOf(graph_.control[id]))
                    count(e);
        for (const OperationId id : body) {
            std::vector<OperationId> names;
            purpose_ = {};
            auto* conditional = std::get_if<op::Conditional>(&graph_.control[id]);
            const auto opposite = conditional ? opposites_.find(conditional->condition) : opposites_.end();
            if (opposite != opposites_.end()) {
                conditional->condition = logicalNot(shared(opposite->second, names).expression);
            } else if (auto* assign = std::get_if<op::Assign>(&graph_.control[id])) {
                const Expr value = assign->value;
                uses_[value] = 1;
                assign->value = shared(value, names).expression;
                done_[value] = {assign->result};
            } else {
                forEachExpr(graph_.control[id], [&](Expr& e) {
                    purpose_ = purposeOf(graph_, graph_.control[id], e);
                    e = shared(e, names).expression;
                });
            }
            graph_.control.insertBefore(id, names);
            if (!graph_.control.body(id).empty())
                Sharer(graph_, graph_.control.find<op::Function>(id) ? nullptr : this).run(id);
        }
    }

private:
    struct Shared {
        Expr expression;
        int depth = 0;
    };

    /// Whether it is the opposite of an earlier condition, which the printer then needs no name for.
    bool isElse(OperationId id) {
        const auto* conditional = graph_.control.find<op::Conditional>(id);
        if (!conditional)
            return false;
        if (opposites_.contains(conditional->condition))
            return true;
        opposites_.emplace(logicalNot(conditional->condition), conditional->condition);
        return false;
    }

    Expr nameFromOutside(const Expr& e) const {
        for (const Sharer* scope = outer_; scope; scope = scope->outer_)
            if (const auto known = scope->done_.find(e); known != scope->done_.end() && known->second.depth == 0)
                return known->second.expression;
        return {};
    }

    void count(const Expr& e) {
        if (stackIsLow())
            return onNewStack([&] { return count(e); });
        if (!isLeaf(e) && uses_[e]++ == 0 && !nameFromOutside(e))
            for (const Expr& operand : e.operands())
                count(operand);
    }

    Shared shared(const Expr& e, std::vector<OperationId>& names) {
        if (stackIsLow())
            return onNewStack([&] { return shared(e, names); });
        if (isLeaf(e))
            return {e};
        if (const auto known = done_.find(e); known != done_.end())
            return known->second;
        if (const Expr name = nameFromOutside(e))
            return {name};
        std::vector<Expr> operands;
        int depth = 0;
        for (const Expr& operand : e.operands()) {
            const Shared part = shared(operand, names);
            operands.push_back(part.expression);
            depth = std::max(depth, part.depth);
        }
        Shared result{withOperands(e, std::move(operands)), depth + 1};
        if ((uses_[e] > 1 || result.depth > deepestInline) && !isLeaf(result.expression)) {
            const Expr name = graph_.localFor(nameFor(result.expression, purpose_), result.expression);
            names.push_back(graph_.control.add(op::Assign{name, result.expression}));
            result = {name};
        }
        return done_[e] = result;
    }

    KernelGraph& graph_;
    const Sharer* outer_;
    std::unordered_map<Expr, int> uses_;
    std::unordered_map<Expr, Shared> done_;
    Substitution opposites_;
    Purpose purpose_;
};

/// Hoisting and sharing can each name the same value.
void removeSecondNames(KernelGraph& graph) {
    Aliases firstNames;
    for (const OperationId id : graph.control.descendants()) {
        firstNames.replaceIn(graph.control[id]);
        if (const auto* assign = graph.control.find<op::Assign>(id); assign && assign->value.asVariable()) {
            firstNames.define(assign->result, assign->value);
            graph.control.replace(id, {});
        }
    }
}

class ShareSubexpressions : public Transform {
public:
    std::string name() const override { return "share_subexpressions"; }
    Contract contract() const override { return {.needs = {Property::ParametersBound}}; }
    /// Without it, a value that a long chain uses twice at each step would print exponentially.
    bool isOptimising() const override { return false; }

    Outcome stage(const KernelGraph& graph) override {
        return {graph.has(Property::Resolved), graph.has(Property::Resolved) ? "" : "indices are not yet resolved"};
    }

    void commit(KernelGraph& graph) override {
        // A hoisted value holds its register for the whole loop.
        if (graph.shrink < 2)
            Hoister(graph).run(ControlGraph::root(), false);
        Sharer(graph, nullptr).run(ControlGraph::root());
        removeSecondNames(graph);
    }
};

} // namespace

std::unique_ptr<Transform> makeShareSubexpressions() {
    return std::make_unique<ShareSubexpressions>();
}

} // namespace tileroll
