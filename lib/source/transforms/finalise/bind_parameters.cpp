#include "transforms/finalise.hpp"

#include "support/stack.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace tileroll {
namespace {

bool isNarrowFloat(Type type) {
    return isFloat(type.element) && computeType(type.element) != type.element;
}

/// A name from the user's own that `e` uses.
std::string nameFor(const Expr& e) {
    if (stackIsLow())
        return onNewStack([&] { return nameFor(e); });
    if (const Variable* v = e.asVariable())
        return v->origin == Origin::StarSize ? v->name + std::to_string(v->axis) : v->name;
    switch (e.op()) {
    case Op::Cast: return nameFor(e.operand(0));
    case Op::Reciprocal32:
    case Op::Reciprocal64: return nameFor(e.operand(0)) + "_reciprocal";
    case Op::Log2Ceil: return nameFor(e.operand(0)) + "_shift";
    case Op::ItemOffset: return nameFor(e.operand(0)) + "_before";
    case Op::ItemSum: return nameFor(e.operand(0)) + "_total";
    case Op::FloorDiv:
        if (const auto divisor = e.operand(1).asInteger()) {
            const std::vector<Expr> terms = termsOf(e.operand(0));
            const bool roundsUp = terms.back() == Expr(*divisor - 1);
            return fmt::format("{}_over_{}{}", nameFor(roundsUp ? e.operand(0) - terms.back() : e.operand(0)), *divisor,
                               roundsUp ? "_up" : "");
        }
        break;
    default: break;
    }
    constexpr std::size_t mostNames = 3;
    std::vector<Expr> variables = variablesOf(e);
    std::erase_if(variables,
                  [](const Expr& v) { return v.asVariable()->origin >= Origin::Address && v.time() == Time::Plan; });
    variables.resize(std::min(variables.size(), mostNames));
    const bool isProduct =
        e.op() == Op::Mul && e.type().isIndex && e.operands().size() <= variables.size() + 1 &&
        std::ranges::all_of(e.operands(), [](const Expr& factor) { return factor.operands().empty(); });
    std::string name = isProduct ? "" : e.type() == DataType::Bool ? "if" : "from";
    for (const Expr& v : variables)
        name += (name.empty() ? "" : isProduct ? "_x_" : "_") + nameFor(v);
    return variables.empty() ? "planned" : name;
}

class Binder {
public:
    explicit Binder(KernelGraph& graph) : graph_(graph) {
        hints_.emplace(graph.tiles, "tiles");
        for (const Path& path : graph.paths)
            hints_.emplace(path.chosen, "takes_" + path.name);
        for (const OperationId id : graph.control.descendants()) {
            if (const auto* declare = graph.control.find<op::Declare>(id); declare && declare->base)
                hints_.emplace(declare->base, graph[declare->storage].name + "_address");
            if (const auto* store = graph.control.find<op::Store>(id))
                hints_.emplace(store->streaming, graph[store->place.storage].name + "_streams");
            if (const auto* search = graph.control.find<op::Search>(id))
                hints_.emplace(search->starts, "first_tile");
        }
    }

    /// `item` is the one that a Search or a loop has named in the enclosing bodies.
    void bindBody(OperationId parent, Expr item) {
        for (const OperationId id : graph_.control.body(parent)) {
            if (auto* search = std::get_if<op::Search>(&graph_.control[id])) {
                search->starts = parameterFor(search->starts, Parameter::Kind::PerItem, "first_tile");
                item = search->result;
            }
            const auto counted = graph_.mapper.find(id, Mapper::Role::Defines);
            if (counted && graph_.coordinates[*counted].kind == Dimension::Kind::Item)
                item = graph_.coordinates.variable(*counted);
            const auto path = std::ranges::find(graph_.paths, id, &Path::root);
            bindOperation(id, item, false);
            if (path == graph_.paths.end())
                bindBody(id, item);
            else
                bindOperation(id, item, true);
        }
    }

private:
    /// Binds the operation's own expressions, or those of all that it contains, with columns read once before them.
    void bindOperation(OperationId id, const Expr& item, bool contents) {
        std::vector<OperationId> reads;
        Rewriter rewriter([&](const Expr& e, Rewriter& self) -> Expr {
            if (e.time() == Time::Generation)
                return e;
            if (e == itemIndex())
                return item;
            if (!isForHost(e))
                return e.type().isIndex ? regrouped(e, self) : Expr();
            return valueOf(e, item, reads);
        });
        if (!contents) {
            forEachExpr(graph_.control[id], [&](Expr& e) { e = rewriter(e); });
            graph_.control.insertBefore(id, reads);
            return;
        }
        for (const OperationId nested : graph_.control.descendants(id)) {
            forEachExpr(graph_.control[nested], [&](Expr& e) { e = rewriter(e); });
        }
        graph_.control.prepend(id, reads);
    }

    bool isForHost(const Expr& e) {
        if (stackIsLow())
            return onNewStack([&] { return isForHost(e); });
        if (e.time() == Time::Kernel || (e.time() == Time::Launch && e.perItem()))
            return false;
        if (const auto known = forHost_.find(e); known != forHost_.end())
            return known->second;
        const bool can = e.type().lanes == 1 && !isNarrowFloat(e.type()) && e.op() != Op::Call &&
                         std::ranges::all_of(e.operands(), [&](const Expr& operand) { return isForHost(operand); });
        return forHost_[e] = can;
    }

    /// Collects the plan's part of a polynomial, k * A + k * B + C + D as k * (A + B) + (C + D), for the host.
    Expr regrouped(const Expr& e, Rewriter& rewriter) {
        if (e.op() != Op::Add && e.op() != Op::Mul)
            return {};
        std::map<Expr, Expr> coefficients;
        for (const Expr& term : termsOf(e)) {
            Expr known = 1;
            Expr unknown = 1;
            for (const Expr& factor : factorsOf(term)) {
                if (factor.time() <= Time::Plan && isForHost(factor))
                    known = known * factor;
                else
                    unknown = unknown * rewriter(factor);
            }
            Expr& sum = coefficients.try_emplace(unknown, 0).first->second;
            sum = sum + known;
        }
        Expr result = 0;
        for (const auto& [unknown, coefficient] : coefficients)
            result = result + unknown * bindCoefficient(coefficient, rewriter);
        return result;
    }

    /// Constants stay in the kernel, so that N, 4 * N and 4 * N - 1 are one parameter.
    static Expr bindCoefficient(const Expr& coefficient, Rewriter& rewriter) {
        std::vector<Expr> terms = termsOf(coefficient);
        const Expr constant = !terms.empty() && terms.back().asInteger() ? terms.back() : 0;
        const Expr rest = coefficient - constant;
        if (rest == Expr(0))
            return constant;
        std::int64_t scale = 0;
        terms = termsOf(rest);
        for (const Expr& term : terms)
            scale = std::gcd(scale, term.op() == Op::Mul ? term.operand(0).asInteger().value_or(1) : 1);
        if (terms.front().op() == Op::Mul && terms.front().operand(0).asInteger().value_or(1) < 0)
            scale = -scale;
        return rewriter(exactQuotient(rest, scale)) * scale + constant;
    }

    Expr valueOf(const Expr& e, const Expr& item, std::vector<OperationId>& reads) {
        const auto hinted = hints_.find(e);
        const std::string name = hinted == hints_.end() ? nameFor(e) : hinted->second;
        if (!e.perItem())
            return parameterFor(e, Parameter::Kind::Value, name);
        const Expr column = parameterFor(e, Parameter::Kind::PerItem, name);
        if (const Variable* v = e.asVariable(); v && v->origin == Origin::Address)
            return call(e.type(), "column", {column, item});
        Expr value = withRangeOf(e, name);
        reads.push_back(graph_.control.add(op::Assign{value, call(e.type(), "column", {column, item})}));
        return value;
    }

    Expr withRangeOf(const Expr& e, const std::string& name) {
        const Interval range = e.type().isIndex ? rangeOf(e) : Interval();
        return graph_.local(name, e.type(), range.lowest ? *range.lowest : Expr(),
                            range.highest ? *range.highest : Expr());
    }

    Expr parameterFor(const Expr& e, Parameter::Kind kind, const std::string& name) {
        const auto [known, isNew] = parameters_.try_emplace({e, kind});
        if (isNew) {
            known->second = kind == Parameter::Kind::Value ? withRangeOf(e, name) : graph_.local(name, Type::index());
            graph_.parameters.push_back({name, e, kind});
            graph_.parameterVariables.push_back(known->second);
        }
        return known->second;
    }

    KernelGraph& graph_;
    std::map<std::pair<Expr, Parameter::Kind>, Expr> parameters_;
    std::unordered_map<Expr, bool> forHost_;
    std::unordered_map<Expr, std::string> hints_;
};

class BindParameters : public Transform {
public:
    std::string name() const override { return "bind_parameters"; }
    Contract contract() const override {
        return {.needs = {Property::PathsChosen}, .establishes = {Property::ParametersBound}};
    }
    bool isOptimising() const override { return false; }

    Outcome stage(const KernelGraph& graph) override {
        return {graph.has(Property::Resolved), graph.has(Property::Resolved) ? "" : "indices are not yet resolved"};
    }

    void commit(KernelGraph& graph) override { Binder(graph).bindBody(ControlGraph::root(), {}); }
};

} // namespace

std::unique_ptr<Transform> makeBindParameters() {
    return std::make_unique<BindParameters>();
}

} // namespace tileroll
