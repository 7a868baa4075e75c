#include "program/order.hpp"

#include "program/casts.hpp"
#include "program/views.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

namespace tileroll::ir {
namespace {

DataType keyTypeOf(DataType type) {
    return sizeOf(type) == 8 ? DataType::I64 : DataType::I32;
}

Expr keyOf(const Expr& x) {
    const DataType type = keyTypeOf(x.type().element);
    if (!isFloat(x.type().element))
        return cast(type, x);
    // The bits of magnitudes are in their order.
    const Expr magnitude = bitcast(type, apply(Op::Abs, {x}));
    const Expr highest = ruleOf(ReduceKind::Min).init(type).front();
    return select(equal(x, x), select(less(x, zero(x.type())), -magnitude, magnitude), highest);
}

} // namespace

Tensor sortedPlaces(Builder& builder, const Tensor& x, int axis, bool descending, const Expr& count) {
    const Expr& length = x.shape[axis].size;
    builder.require(lessEqual(builder.extent(count), length),
                    [&] { return "cannot take the top {} of an axis of size {} in " + describe(x); }, {count, length});
    // A position shares 64 bits with its key.
    if (length.time() != Time::Kernel)
        builder.require(
            lessEqual(length, longestSortedAxis),
            [] { return fmt::format("cannot sort an axis of size {{}}: the limit is {}", longestSortedAxis); },
            {length});
    const Tensor keys = map(builder, {x}, keyTypeOf(x.type), [&](const Elements& e) {
        const Expr key = keyOf(e[0]);
        return descending ? integer(key.type(), -1) - key : key;
    });
    Shape shape = x.shape;
    shape[axis] = {count};
    return builder.add(Sort{axis}, {keys}, DataType::I64, shape);
}

Tensor searchSorted(Builder& builder, const Tensor& sorted, const Operand& values, bool right) {
    const auto context = [&] { return fmt::format("cannot search {} for {}", describe(sorted), describe(values)); };
    if (sorted.shape.empty())
        throw Error(context() + ": the sequence needs an axis");
    axisAt(sorted.shape, -1);
    const DataType common = resultType({sorted, values});
    const auto keysOf = [&](const Operand& x) {
        return map(builder, {x}, keyTypeOf(common), [&](const Elements& e) { return keyOf(convert(common, e[0])); });
    };
    const Tensor sought = keysOf(asElementOf(builder, sorted, values, OutOfRange::Rounds));
    Shape rows = sorted.shape;
    if (rankOf(rows) > 1 && rankOf(sought.shape) == rankOf(rows))
        std::copy(sought.shape.begin(), sought.shape.end() - 1, rows.begin());
    else if (rankOf(rows) > 1)
        throw Error(context() + ": the sequence needs one axis, or the leading axes of the values");
    if (rankOf(rows) > 1)
        axisAt(sought.shape, -1);
    return builder.add(Search{right}, {conformTo(builder, keysOf(sorted), rows, context), sought}, DataType::I64,
                       sought.shape);
}

} // namespace tileroll::ir
