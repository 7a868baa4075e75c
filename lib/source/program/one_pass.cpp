#include "program/one_pass.hpp"

#include "program/rewrite.hpp"

#include <algorithm>
#include <limits>

namespace tileroll::ir {
namespace {

class OnePassRewriter {
public:
    explicit OnePassRewriter(Program& program) : program_(program) {}

    ValueId add(Value value) { return append(program_, std::move(value)); }

    /// What can take the place of a reduction. The values that it needs are added.
    std::optional<Value> inOnePass(const Value& second) {
        const ReduceKind kind = std::get<Reduce>(second.operation).kind;
        const Value terms = program_[second.operands[0]];
        const Expr term = operandVariable(0, terms.type);
        if (kind == ReduceKind::Min)
            return asPlace(second, terms);
        if (kind != ReduceKind::Sum || !isFloat(terms.type))
            return std::nullopt;
        const bool isExp = hasBody(terms, apply(Op::Exp, {term}));
        if (!isExp && !hasBody(terms, term * term))
            return std::nullopt;
        const Value& difference = program_[terms.operands[0]];
        if (!hasBody(difference, term - operandVariable(1, terms.type)))
            return std::nullopt;
        const ValueId x = difference.operands[0];
        const std::optional<ValueId> centre = spreadFrom(difference.operands[1], second);
        if (!centre)
            return std::nullopt;
        return isExp ? asExpSum(second, x, *centre) : asDeviations(second, x, *centre);
    }

    Expr termsOf(const Value& reduction) const {
        Expr count = 1;
        for (const int axis : axesOf(reduction))
            count = count * program_[reduction.operands[0]].shape[axis];
        return count;
    }

private:
    static const std::vector<int>& axesOf(const Value& reduction) { return std::get<Reduce>(reduction.operation).axes; }

    static bool hasBody(const Value& value, const Expr& body) {
        const auto* map = std::get_if<Map>(&value.operation);
        return map && map->body == body;
    }

    /// Each position's own index, but 0 along the axes that `row` has reduced.
    static std::vector<Expr> indexOfRow(const Value& row) {
        std::vector<Expr> index;
        for (int axis = 0; axis < std::ssize(row.shape); ++axis)
            index.push_back(row.shape[axis] == Expr(1) ? Expr(0) : positionVariable(axis));
        return index;
    }

    /// The value of `row`'s shape that `id` repeats along the rows.
    std::optional<ValueId> spreadFrom(ValueId id, const Value& row) const {
        const auto* reindex = std::get_if<Reindex>(&program_[id].operation);
        if (!reindex || program_[program_[id].operands[0]].shape != row.shape)
            return std::nullopt;
        const std::vector<Expr> wanted = indexOfRow(row);
        for (int axis = 0; axis < std::ssize(wanted); ++axis)
            if (reindex->index[axis] != wanted[axis] &&
                (program_[id].shape[axis] != Expr(1) || reindex->index[axis] != positionVariable(axis)))
                return std::nullopt;
        return program_[id].operands[0];
    }

    bool reduces(ValueId id, ReduceKind kind, ValueId x, const Value& like) const {
        const auto* reduce = std::get_if<Reduce>(&program_[id].operation);
        return reduce && reduce->kind == kind && reduce->axes == axesOf(like) && program_[id].operands[0] == x;
    }

    static Value foldOf(ReduceKind kind, ValueId x, Value like) {
        std::get<Reduce>(like.operation).kind = kind;
        like.operands = {x};
        return like;
    }

    std::optional<Value> asPlace(const Value& second, const Value& places) const {
        if (places.operands.size() != 2 || axesOf(second).size() != 1)
            return std::nullopt;
        const ValueId x = places.operands[0];
        const DataType type = program_[x].type;
        const std::optional<ValueId> best = spreadFrom(places.operands[1], second);
        if (!best ||
            !hasBody(places, placeIfBest(operandVariable(0, type), operandVariable(1, type), axesOf(second)[0])))
            return std::nullopt;
        if (reduces(*best, ReduceKind::Max, x, second))
            return foldOf(ReduceKind::ArgMax, x, second);
        if (reduces(*best, ReduceKind::Min, x, second))
            return foldOf(ReduceKind::ArgMin, x, second);
        return std::nullopt;
    }

    std::optional<Value> asExpSum(const Value& second, ValueId x, ValueId shift) {
        // The shift may be a few elementwise steps from the maximum: logsumexp's is 0 where that is infinite.
        constexpr int mostSteps = 4;
        ValueId top = shift;
        for (int step = 0; !reduces(top, ReduceKind::Max, x, second); ++step) {
            const Value& value = program_[top];
            if (step == mostSteps || !std::holds_alternative<Map>(value.operation) || value.operands.empty())
                return std::nullopt;
            top = value.operands[0];
        }
        Value scaled = second;
        const Expr sum = operandVariable(0, second.type);
        const Expr gap = operandVariable(1, second.type) - operandVariable(2, second.type);
        scaled.operation = Map{select(equal(sum, zero(sum.type())), sum, sum * apply(Op::Exp, {gap}))};
        scaled.operands = {add(foldOf(ReduceKind::ShiftedExpSum, x, second)), top, shift};
        return scaled;
    }

    std::optional<Value> asDeviations(const Value& second, ValueId x, ValueId mean) {
        const Expr element = operandVariable(0, second.type);
        const Expr count = cast(element.type(), cast(DataType::F64, termsOf(second)));
        if (!hasBody(program_[mean], apply(Op::Div, {element, count})) ||
            !reduces(program_[mean].operands[0], ReduceKind::Sum, x, second))
            return std::nullopt;
        // A running mean far from 0 would round its small steps away.
        const auto like = [&](auto operation, std::vector<ValueId> operands) {
            return add({operation, std::move(operands), second.type, program_[x].shape, program_[x].perItem});
        };
        const ValueId first = like(Reindex{indexOfRow(second)}, {x});
        return foldOf(ReduceKind::SquaredDeviations, like(Map{element - operandVariable(1, second.type)}, {x, first}),
                      second);
    }

    Program& program_;
};

} // namespace

Expr placeIfBest(const Expr& element, const Expr& best, int axis) {
    // A NaN is the extreme of its row, though it equals nothing.
    const Expr isNan = isFloat(element.type().element) ? apply(Op::NotEqual, {element, element}) : boolean(false);
    return select(equal(element, best) | isNan, cast(DataType::I64, positionVariable(axis)),
                  integer(DataType::I64, std::numeric_limits<std::int64_t>::max()));
}

Program withOnePassFolds(const Program& program, const std::function<bool(ValueId, const Expr&)>& isLong) {
    // Every reduction is matched against the values as they were, so that no choice changes a later one's numbers.
    std::vector<std::pair<ValueId, Value>> replacements;
    int original = -1;
    Program result = withValuesRebuilt(program, [&](Program& rebuilt, const Value& value) {
        OnePassRewriter rewriter(rebuilt);
        const auto onePass = std::holds_alternative<Reduce>(value.operation) ? rewriter.inOnePass(value) : std::nullopt;
        const ValueId id = rewriter.add(value);
        ++original;
        if (onePass && isLong(ValueId(original), rewriter.termsOf(value)))
            replacements.emplace_back(id, *onePass);
        return id;
    });
    for (auto& [id, value] : replacements)
        result.values[std::size_t(id)] = std::move(value);
    return result;
}

} // namespace tileroll::ir
