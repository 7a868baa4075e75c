#include "sections/inliner.hpp"

#include "sections/costly_values.hpp"
#include "sections/moves.hpp"
#include "sections/views.hpp"
#include "sections/wide_cats.hpp"
#include "support/stack.hpp"

#include <algorithm>

namespace tileroll::sections {
namespace {

std::size_t positionOf(ir::ValueId id) {
    return static_cast<std::size_t>(id);
}

Expr identityOf(ReduceKind kind, DataType type) {
    return ruleOf(kind).init(type).front();
}

ReduceKind kindOf(const ir::Value& value) {
    return is<ir::Product>(value) ? ReduceKind::Sum : std::get<ir::Reduce>(value.operation).kind;
}

} // namespace

Inliner::Inliner(const ir::Program& program, Temporaries& temporaries, Attention attention)
    : program_(program), temporaries_(temporaries), attention_(std::move(attention)),
      costly_(findCostlyValues(program)), moves_(findMoves(program)) {
    for (const ir::Value& value : program.values) {
        const bool sums = (is<ir::Reduce>(value) || is<ir::Product>(value)) && !isUnrolled(program, value);
        const auto follows = [&](ir::ValueId operand) -> bool { return followsSum_[positionOf(operand)]; };
        // Whatever goes into a scatter or a sort, a product can read or gather by the result.
        const bool isInMemory = is<ir::Scatter>(value) || is<ir::Sort>(value);
        followsSum_.push_back(sums || (!isInMemory && std::ranges::any_of(value.operands, follows)));
        const bool multiplies = sums && is<ir::Product>(value);
        int products = 0;
        for (ir::ValueId operand : value.operands) {
            products = std::max(products, products_[positionOf(operand)]);
            while (multiplies && isView(program[operand]))
                operand = program[operand].operands[0];
            isFactor_[positionOf(operand)] = isFactor_[positionOf(operand)] || multiplies;
        }
        products_.push_back(products + (multiplies ? 1 : 0));
        isFactor_.push_back(false);
    }
}

Expr Inliner::element(ir::ValueId id, const Index& index) {
    if (stackIsLow())
        return onNewStack([&] { return element(id, index); });
    const Expr key = pending(id, computeType(program_[id].type), index);
    if (const auto found = elements_.find(key); found != elements_.end())
        return found->second;
    const Expr result = costly_[positionOf(id)] ? held(id, index) : compute(id, index);
    elements_.emplace(key, result);
    return result;
}

Expr Inliner::held(ir::ValueId id, const Index& index) {
    const DataType type = program_[id].type;
    return cast(computeType(type), temporaries_.hold(id, isMove(id) ? type : computeType(type), index));
}

Expr Inliner::compute(ir::ValueId id, const Index& index) {
    const ir::Value& value = program_[id];
    const DataType type = computeType(value.type);
    if (isEmpty(value.shape))
        return zero(type);
    const OperandAt operandAt = [&](std::size_t position) { return element(value.operands[position], index); };
    if (const auto* input = std::get_if<ir::Input>(&value.operation))
        return cast(type, load(input->buffer, temporaries_[input->buffer].types[0], index));
    if (const auto* map = std::get_if<ir::Map>(&value.operation))
        return asWideCat(value) ? pending(id, type, index) : mapped(value, map->body, index);
    if (isView(value) || is<ir::Reindex>(value))
        return element(value.operands[0], sourceIndex(program_, value, index, operandAt));
    if (is<ir::Scatter>(value))
        return cast(type, load(temporaries_.scattered(id), value.type, temporaries_.placeOf(id, index)));
    if (const auto* scanning = std::get_if<ir::Scan>(&value.operation);
        scanning && program_[value.operands[0]].shape[scanning->axis] == Expr(1))
        return operandAt(scanning->part);
    if (const auto* sorting = std::get_if<ir::Sort>(&value.operation);
        sorting && program_[value.operands[0]].shape[sorting->axis] == Expr(1))
        return zero(type);
    return isComputedWhole(program_, value) ? pending(id, type, index) : unrolled(value, index);
}

Expr Inliner::mapped(const ir::Value& value, const Expr& body, const Index& index) {
    return instantiate(body, index, [&](std::size_t position) {
        const ir::ValueId operand = value.operands[position];
        return isResidual(operand, value) ? held(operand, index) : element(operand, index);
    });
}

// In `x = x + f(x @ w)`, x is held for the product. Computing it again for the sum would have each step of a chain
// repeat all the earlier ones.
bool Inliner::isResidual(ir::ValueId id, const ir::Value& user) const {
    const std::size_t position = positionOf(id);
    const auto isLater = [&](ir::ValueId other) { return products_[positionOf(other)] > products_[position]; };
    return attention_[id] == AttentionRole::None && isFactor_[position] && followsSum_[position] &&
           std::ranges::any_of(user.operands, isLater);
}

Expr Inliner::unrolled(const ir::Value& value, const Index& index) {
    const DataType type = computeType(value.type);
    Expr result = identityOf(kindOf(value), value.type);
    for (const Index& point : pointsOf(reducedExtents(program_, value))) {
        const auto operandAt = [&](std::size_t position) {
            const ir::ValueId operand = value.operands[position];
            const Expr term = element(operand, termIndex(value, position, index, point));
            return is<ir::Product>(value) ? cast(type, cast(program_[operand].type, term)) : term;
        };
        if (is<ir::Product>(value))
            result = multiplyAdd(operandAt(0), operandAt(1), result);
        else
            result = combine(kindOf(value), result, operandAt(0));
    }
    return result;
}

Expr Inliner::factor(ir::ValueId id, Index index) {
    const DataType type = program_[id].type;
    if (!followsSum_[positionOf(id)])
        return cast(type, element(id, index));
    // A sum cannot be fused here. Holding all that follows it too keeps that work out of every tile of the product.
    for (; isView(program_[id]); id = program_[id].operands[0])
        index = sourceIndex(program_, program_[id], index);
    return isMove(id) ? cast(type, held(id, index)) : temporaries_.hold(id, type, index);
}

Expr Inliner::foldOver(ir::ValueId id, const Index& index, const Index& reduced, const std::vector<Expr>& axes) {
    const ir::Value& value = program_[id];
    Fold parts{value.name, kindOf(value), is<ir::Product>(value) ? Fold::Role::Product : Fold::Role::Reduction, {},
               {},         axes};
    if (is<ir::Product>(value)) {
        parts.first = factor(value.operands[0], termIndex(value, 0, index, reduced));
        parts.second = factor(value.operands[1], termIndex(value, 1, index, reduced));
    } else {
        parts.first =
            findsPlace(parts.kind) ? cast(DataType::I64, reduced.front()) : identityOf(parts.kind, value.type);
        parts.second = element(value.operands[0], termIndex(value, 0, index, reduced));
    }
    return fold(computeType(value.type), parts);
}

} // namespace tileroll::sections
