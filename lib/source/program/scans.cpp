#include "program/scans.hpp"

#include "program/casts.hpp"
#include "program/reductions.hpp"

namespace tileroll::ir {
namespace {

Tensor scan(Builder& builder, ReduceKind kind, const std::vector<Tensor>& terms, int axis, int part = 0) {
    const Tensor& like = terms[part];
    return isOne(like.shape[axis]) ? like : builder.add(Scan{kind, axis, part}, terms, like.type, like.shape);
}

DataType floatTypeFor(DataType type) {
    return isFloat(type) ? arithmeticType(type) : DataType::F32;
}

} // namespace

Tensor runningTotal(Builder& builder, const Tensor& x, int axis, ReduceKind kind) {
    return scan(builder, kind, {keepType(builder, x, totalType(x.type))}, axis);
}

std::pair<Tensor, Tensor> runningExtreme(Builder& builder, const Tensor& given, int axis, ReduceKind kind) {
    const Tensor x = keepType(builder, given, given.type == DataType::Bool ? DataType::I32 : given.type);
    const Tensor positions =
        builder.add(Map{cast(DataType::I64, positionVariable(axis))}, {}, DataType::I64, x.shape, x.perItem);
    const ReduceKind withPlace = kind == ReduceKind::Max ? ReduceKind::LastMax : ReduceKind::LastMin;
    return {keepType(builder, scan(builder, kind, {x}, axis), given.type),
            scan(builder, withPlace, {x, positions}, axis, 1)};
}

Tensor logCumSumExp(Builder& builder, const Tensor& given, int axis) {
    const Tensor x = keepType(builder, given, floatTypeFor(given.type));
    if (isOne(x.shape[axis]))
        return x;
    const std::vector terms{x, builder.add(Map{real(computeType(x.type), 1)}, {}, x.type, x.shape, x.perItem)};
    const auto part = [&](int number) { return scan(builder, ReduceKind::LogSumExp, terms, axis, number); };
    return map(builder, {detached(part(0)), part(1)}, x.type,
               [](const Elements& e) { return e[0] + apply(Op::Log, {e[1]}); });
}

Tensor linearScan(Builder& builder, const Operand& a, const Tensor& b, std::int64_t dim) {
    const DataType type = floatTypeFor(resultType({a, b}));
    const Tensor factors = map(builder, {a, b}, type, [&](const Elements& e) { return convert(type, e[0]); });
    // The scan passes over the factors while its state is 0, and a NaN among them must still show.
    const Tensor addends = map(builder, {factors, b}, type,
                               [&](const Elements& e) { return select(equal(e[0], e[0]), convert(type, e[1]), e[0]); });
    return scan(builder, ReduceKind::Linear, {factors, addends}, axisAt(factors.shape, dim), 1);
}

} // namespace tileroll::ir
