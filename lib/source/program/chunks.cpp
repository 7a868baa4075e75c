#include "program/chunks.hpp"

#include "program/rewrite.hpp"
#include "program/shape.hpp"

#include <algorithm>
#include <map>

namespace tileroll::ir {
namespace {

constexpr std::int64_t shortestScannedChunk = 4096;
constexpr std::int64_t shortestScatteredChunk = 16384;
/// So that vectors fit a chunk.
constexpr std::int64_t chunkGrain = 64;

bool isPlanned(const Value& value) {
    return std::ranges::all_of(value.shape, [](const Expr& size) { return size.time() <= Time::Plan; });
}

class Chunker {
public:
    explicit Chunker(const Program& program, std::int64_t rowsToFill) : rowsToFill_(rowsToFill) {
        for (const Buffer& buffer : program.buffers)
            isInPlace_.push_back(buffer.role == Buffer::Role::InPlace);
    }

    ValueId operator()(Program& program, Value value) {
        program_ = &program;
        if (std::holds_alternative<Scan>(value.operation) && isPlanned(value))
            return addScan(std::move(value));
        const auto* scatter = std::get_if<Scatter>(&value.operation);
        return scatter && needsCopies(value, *scatter) ? addScatter(value) : append(program, std::move(value));
    }

private:
    const Value& operator[](ValueId id) const { return (*program_)[id]; }

    ValueId add(decltype(Value::operation) operation, std::vector<ValueId> operands, DataType type,
                std::vector<Expr> shape, bool perItem) {
        return append(*program_, {std::move(operation), std::move(operands), type, std::move(shape), perItem});
    }

    /// The axis as `count` chunks of `length`.
    ValueId cut(ValueId id, int axis, const Expr& count, const Expr& length, bool perItem) {
        std::vector<Expr> shape = (*this)[id].shape, index;
        for (int k = 0; k < std::ssize(shape); ++k)
            index.push_back(k == axis ? positionVariable(k) * length + positionVariable(k + 1)
                                      : positionVariable(k + (k > axis)));
        shape[axis] = length;
        shape.insert(shape.begin() + axis, count);
        return add(Reindex{index}, {id}, (*this)[id].type, shape, perItem);
    }

    ValueId addScan(Value value) {
        Scan& scan = std::get<Scan>(value.operation);
        const Expr length = value.shape[scan.axis];
        std::vector<Expr> shape = value.shape;
        shape[scan.axis] = 1;
        const Expr wanted = min(ceilDiv(length, shortestScannedChunk), ceilDiv(rowsToFill_, max(product(shape), 1)));
        if (lessEqual(wanted, 1).isTrue())
            return append(*program_, std::move(value));
        scan.chunk = max(ceilDiv(length, max(wanted, 1) * chunkGrain), 1) * chunkGrain;

        // The parts of one scan share their totals.
        std::vector<ValueId>& starts = starts_[{value.operands, scan.kind, scan.axis}];
        if (starts.empty()) {
            const Expr before = max(ceilDiv(length, scan.chunk) - 1, 0);
            std::vector<ValueId> chunks, totals;
            for (const ValueId term : value.operands)
                chunks.push_back(cut(term, scan.axis, before, scan.chunk, value.perItem));
            shape.insert(shape.begin() + scan.axis, before);
            for (int part = 0; part < std::ssize(chunks); ++part)
                totals.push_back(add(Scan{scan.kind, scan.axis + 1, part, {}, true}, chunks, (*this)[chunks[part]].type,
                                     shape, value.perItem));
            for (int part = 0; part < std::ssize(chunks); ++part)
                starts.push_back(
                    add(Scan{scan.kind, scan.axis, part}, totals, (*this)[totals[part]].type, shape, value.perItem));
        }
        value.operands.insert(value.operands.end(), starts.begin(), starts.end());
        return append(*program_, std::move(value));
    }

    /// Copies of a tensor that is updated in place would cost more than what is written.
    bool needsCopies(const Value& value, const Scatter& scatter) const {
        const Value* base = &value;
        while (std::holds_alternative<Scatter>(base->operation))
            base = &(*this)[base->operands[0]];
        const auto* input = std::get_if<Input>(&base->operation);
        const Value& source = (*this)[value.operands[1]];
        return scatter.combine && !(input && isInPlace_[input->buffer]) && !source.shape.empty() && isPlanned(value) &&
               isPlanned(source) && independentAxesOf(scatter, int(source.shape.size())).empty() &&
               !lessEqual(product(source.shape), shortestScatteredChunk).isTrue();
    }

    ValueId addScatter(const Value& value) {
        const auto& [index, kind] = std::get<Scatter>(value.operation);
        const std::vector<Expr> sizes = (*this)[value.operands[1]].shape;
        const Expr wanted = floorDiv(product(sizes), max(4 * product(value.shape), shortestScatteredChunk));
        const Expr count = max(min(min(wanted, sizes[0]), rowsToFill_), 1), length = ceilDiv(sizes[0], count);

        std::vector<Expr> shape = value.shape;
        shape.insert(shape.begin(), count);
        Value copies = value;
        copies.shape = shape;
        copies.operands = {add(Map{ruleOf(*kind).init(value.type).front()}, {}, value.type, shape, value.perItem)};
        const Expr position = positionVariable(0) * length + positionVariable(1);
        for (const ValueId operand : std::span(value.operands).subspan(1)) {
            const ValueId chunks = cut(operand, 0, count, length, value.perItem);
            const DataType type = computeType((*this)[operand].type);
            // Past the end, every index is out of range.
            const Expr pick = select(less(position, sizes[0]), operandVariable(0, type), cast(type, -1));
            copies.operands.push_back(copies.operands.size() == 1
                                          ? chunks
                                          : add(Map{pick}, {chunks}, type, (*this)[chunks].shape, value.perItem));
        }
        Substitution moved{{positionVariable(0), position}};
        for (int axis = 1; axis < std::ssize(sizes); ++axis)
            moved[positionVariable(axis)] = positionVariable(axis + 1);
        std::vector<Expr>& target = std::get<Scatter>(copies.operation).index = {positionVariable(0)};
        for (const Expr& along : index)
            target.push_back(substitute(along, moved));

        shape[0] = 1;
        const ValueId total = add(Reduce{*kind, {0}}, {append(*program_, copies)}, value.type, shape, value.perItem);
        const ValueId added = add(Reshape{}, {total}, value.type, value.shape, value.perItem);
        const Expr body = combine(*kind, operandVariable(0, value.type), operandVariable(1, value.type));
        return add(Map{body}, {value.operands[0], added}, value.type, value.shape, value.perItem);
    }

    std::int64_t rowsToFill_;
    std::vector<bool> isInPlace_;
    Program* program_ = nullptr;
    std::map<std::tuple<std::vector<ValueId>, ReduceKind, int>, std::vector<ValueId>> starts_;
};

} // namespace

Program withLongRowsInChunks(const Program& program, std::int64_t rowsToFill) {
    return withValuesRebuilt(program, Chunker(program, rowsToFill));
}

std::vector<int> independentAxesOf(const Scatter& scatter, int rank) {
    std::vector<int> axes;
    for (int axis = 0; axis < rank; ++axis) {
        const auto followsAxis = [&](const Expr& along) {
            const Expr step = coefficientOf(along, positionVariable(axis));
            return step && step != Expr(0) && (along - step * positionVariable(axis)).time() != Time::Kernel;
        };
        if (std::ranges::any_of(scatter.index, followsAxis))
            axes.push_back(axis);
    }
    return axes;
}

} // namespace tileroll::ir
