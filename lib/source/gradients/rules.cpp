#include "gradients/rules.hpp"
#include "gradients/derivatives.hpp"
#include "program/casts.hpp"
#include "program/elementwise.hpp"
#include "program/indexing.hpp"
#include "program/reductions.hpp"
#include "program/scans.hpp"
#include "program/scatters.hpp"
#include "program/views.hpp"

#include <limits>

namespace tileroll::gradients {
using namespace ir;

namespace {

/// A Reduce or a Scatter, seen as putting the elements of its first operands in groups, one for each result.
struct Grouping {
    std::vector<Tensor> members;
    /// Combines tensors that have the members' shapes.
    std::function<Tensor(const std::vector<Tensor>&, ReduceKind)> combine;
    /// Gives each element of a member its group's value.
    std::function<Tensor(int, const Tensor&)> spread;
};

class Rules {
public:
    Rules(Builder& builder, const Step& step, int operand)
        : builder_(builder), step_(step), operand_(operand), x_(step.operands[operand]), g_(step.gradient) {}

    using Result = std::optional<Tensor>;

    Result operator()(const Input&) const { return {}; }
    Result operator()(const Sort&) const { return {}; }
    Result operator()(const Search&) const { return {}; }
    Result operator()(const Reshape&) const { return withShape(builder_, g_, x_.shape); }

    Result operator()(const Map& map) const {
        std::vector<Tensor> operands = step_.operands;
        const Expr element = operandVariable(operand_, x_.type);
        const Expr given = cast(element.type(), operandVariable(static_cast<int>(operands.size()), g_.type));
        const Expr change = changeOf(map.body, element, given);
        if (!change)
            return {};
        operands.push_back(g_);
        return mapOf(builder_, g_.shape, arithmeticType(x_.type), cast(element.type(), change), operands, g_.perItem);
    }

    Result operator()(const Permute& permuted) const {
        std::vector<int> back(permuted.order.size());
        for (int axis = 0; axis < std::ssize(back); ++axis)
            back[permuted.order[axis]] = axis;
        return permute(builder_, g_, back);
    }

    Result operator()(const Reindex& view) const {
        return sumAtSources(builder_, g_, x_.shape, view.index, {step_.operands.begin() + 1, step_.operands.end()},
                            !x_.perItem);
    }

    Result operator()(const JoinItems& join) const {
        std::vector<Expr> index = positionsOf(x_.shape);
        index[join.axis] = index[join.axis] + join.offset;
        return builder_.add(Reindex{index}, {g_}, g_.type, x_.shape, true);
    }

    Result operator()(const Product&) const {
        const Tensor other = transposed(step_.operands[1 - operand_]);
        return builder_.add(Product{step_.isWeights[operand_]},
                            operand_ == 0 ? std::vector{g_, other} : std::vector{other, g_}, g_.type, x_.shape);
    }

    Result operator()(const Reduce& reduce) const {
        std::vector<Expr> row = positionsOf(x_.shape);
        for (const int axis : reduce.axes)
            row[axis] = 0;
        const Grouping rows{{x_},
                            [&](const std::vector<Tensor>& terms, ReduceKind kind) {
                                return builder_.add(Reduce{kind, reduce.axes}, terms, terms[0].type, g_.shape);
                            },
                            [&](int, const Tensor& total) { return reindex(builder_, total, x_.shape, row); }};
        if (!reduce.favoursFirst || reduce.kind == ReduceKind::Sum)
            return ofGroups(rows, reduce.kind);
        Expr place = 0;
        for (const int axis : reduce.axes)
            place = place * x_.shape[axis].size + positionVariable(axis);
        place = cast(DataType::I64, place);
        const Tensor places = map(builder_, {x_, rows.spread(0, step_.result)}, DataType::I64, [&](const Elements& e) {
            return select(isBest(e[0], e[1]), place, integer(DataType::I64, std::numeric_limits<std::int64_t>::max()));
        });
        return formula({rows.spread(0, g_), rows.spread(0, rows.combine({places}, ReduceKind::Min))},
                       [&](const Elements& e) { return onlyIf(equal(e[1], place), e[0]); });
    }

    Result operator()(const Scatter& scatter) const {
        const Tensor& written = step_.operands[1];
        const auto withPicks = [&](std::vector<Tensor> operands) {
            operands.insert(operands.end(), step_.operands.begin() + 2, step_.operands.end());
            return operands;
        };
        const auto spread = [&](int member, const Tensor& whole) {
            if (member == 0)
                return whole;
            const std::vector<Expr> index = withOperandsShifted(scatter.index, -1);
            Expr isInside = boolean(true);
            for (std::size_t axis = 0; axis < index.size(); ++axis)
                isInside = isInside & lessEqual(0, index[axis]) & less(index[axis], g_.shape[axis].size);
            const Tensor read = builder_.add(Reindex{index}, withPicks({whole}), whole.type, written.shape);
            return mapOf(builder_, written.shape, whole.type, onlyIf(isInside, operandVariable(0, whole.type)),
                         withPicks({read}), read.perItem);
        };
        const auto combine = [&](const std::vector<Tensor>& terms, std::optional<ReduceKind> kind) {
            return builder_.add(Scatter{scatter.index, kind}, withPicks(terms), terms[0].type, g_.shape);
        };
        if (scatter.combine)
            return ofGroups({{step_.operands[0], written}, combine, spread}, *scatter.combine);
        if (operand_ == 1)
            return spread(1, g_);
        const DataType type = computeType(g_.type);
        return combine({keepType(builder_, g_, type), mapOf(builder_, written.shape, type, zero(type), {}, g_.perItem)},
                       {});
    }

    Result operator()(const Scan& scan) const {
        const int axis = scan.axis;
        const Tensor& first = step_.operands[0];
        switch (scan.kind) {
        case ReduceKind::Sum:
            return flip(builder_, runningTotal(builder_, flip(builder_, g_, {axis}), axis, scan.kind), {axis});
        case ReduceKind::Prod:
            return applied(builder_, "mul",
                           {carriedBack(shifted(first, axis, 1, 0), axis), shifted(step_.result, axis, -1, 1)});
        case ReduceKind::Linear: {
            const Tensor total = carriedBack(shifted(first, axis, 1, 0), axis);
            return operand_ == 1 ? total : applied(builder_, "mul", {total, shifted(step_.result, axis, -1, 0)});
        }
        case ReduceKind::LogSumExp: {
            // The result is a sum of exp(x - top), and its user has detached the running maximum.
            const Tensor top = builder_.add(Scan{scan.kind, axis, 0}, step_.operands, first.type, first.shape);
            const auto ratio = [&](const Tensor& a, const Tensor& b) {
                return formula({a, b}, [](const Elements& e) {
                    return select(equal(e[0], e[1]), one(e[0]), apply(Op::Exp, {e[0] - e[1]}));
                });
            };
            const Tensor next = shifted(top, axis, 1, std::numeric_limits<double>::infinity());
            return applied(builder_, "mul", {carriedBack(ratio(top, next), axis), ratio(first, top)});
        }
        default: {
            std::vector<Expr> index = positionsOf(x_.shape);
            index[axis] = cast(Type::index(), operandVariable(1, DataType::I64));
            return sumAtSources(builder_, g_, x_.shape, index, {runningExtreme(builder_, x_, axis, scan.kind).second},
                                false);
        }
        }
    }

private:
    static Expr one(const Expr& like) { return real(like.type().element, 1); }
    static Expr onlyIf(const Expr& condition, const Expr& e) { return select(condition, e, zero(e.type())); }
    static Expr isZero(const Expr& e) { return equal(e, zero(e.type())); }
    static Expr isBest(const Expr& e, const Expr& best) { return equal(e, best) | apply(Op::NotEqual, {e, e}); }

    Tensor formula(const std::vector<Operand>& operands, const std::function<Expr(const Elements&)>& body) const {
        return map(builder_, operands, computeType(g_.type), body);
    }

    Tensor transposed(const Tensor& x) const {
        return transpose(builder_, x, rankOf(x.shape) - 2, rankOf(x.shape) - 1);
    }

    /// x[t + by], or `outside`.
    Tensor shifted(const Tensor& x, int axis, int by, double outside) const {
        const Expr& size = x.shape[axis].size;
        const Expr place = positionVariable(axis) + by;
        return formula({narrow(builder_, x, axis, by, size)}, [&](const Elements& e) {
            return select(lessEqual(0, place) & less(place, size), e[0], real(e[0].type().element, outside));
        });
    }

    /// h[t] = factors[t] * h[t + 1] + gradient[t].
    Tensor carriedBack(const Tensor& factors, int axis) const {
        return flip(builder_, linearScan(builder_, flip(builder_, factors, {axis}), flip(builder_, g_, {axis}), axis),
                    {axis});
    }

    Tensor ofGroups(const Grouping& groups, ReduceKind kind) const {
        const auto mine = [&](const Tensor& whole) { return groups.spread(operand_, whole); };
        if (kind == ReduceKind::Sum)
            return mine(g_);
        const auto total = [&](ReduceKind how, const std::function<Expr(const Elements&)>& term) {
            std::vector<Tensor> terms;
            for (int member = 0; member < std::ssize(groups.members); ++member)
                terms.push_back(formula({groups.members[member], groups.spread(member, step_.result)}, term));
            return mine(groups.combine(terms, how));
        };
        if (kind != ReduceKind::Prod) {
            const Tensor ties =
                total(ReduceKind::Sum, [](const Elements& e) { return onlyIf(isBest(e[0], e[1]), one(e[0])); });
            return formula({x_, mine(step_.result), mine(g_), ties}, [](const Elements& e) {
                return onlyIf(isBest(e[0], e[1]), apply(Op::Div, {e[2], max(e[3], one(e[3]))}));
            });
        }
        // The product of the others, without dividing by 0.
        const Tensor zeros = total(ReduceKind::Sum, [](const Elements& e) { return onlyIf(isZero(e[0]), one(e[0])); });
        const Tensor rest = total(kind, [](const Elements& e) { return select(isZero(e[0]), one(e[0]), e[0]); });
        return formula({x_, mine(g_), zeros, rest}, [](const Elements& e) {
            return e[1] * select(isZero(e[0]), onlyIf(equal(e[2], one(e[2])), e[3]),
                                 onlyIf(isZero(e[2]), apply(Op::Div, {e[3], e[0]})));
        });
    }

    Builder& builder_;
    const Step& step_;
    int operand_;
    const Tensor& x_;
    const Tensor& g_;
};

} // namespace

std::optional<Tensor> gradientOfOperand(Builder& builder, const Step& step, int operand) {
    return std::visit(Rules(builder, step, operand), step.value.operation);
}
} // namespace tileroll::gradients
