// Scans, sorts and searches.
#include "description/call.hpp"

#include "program/order.hpp"
#include "program/scans.hpp"
#include "program/views.hpp"

#include <functional>

namespace tileroll::language {
namespace {

using AlongAxis = std::function<Object(const Call&, const ir::Tensor&, int axis)>;

/// A tensor without axes answers to 0 and -1, as one of a single element.
Function along(std::string_view name, std::string parameters, const AlongAxis& work) {
    return {name, std::move(parameters), [=](const Call& call) {
                const auto type = call.type("dtype");
                const ir::Tensor x = type ? ir::castTo(call.builder, call.input(), *type) : call.input();
                if (!x.shape.empty())
                    return work(call, x, ir::axisAt(x.shape, call.constant("dim", -1)));
                const ir::Tensor single = ir::withShape(call.builder, x, {{1}});
                const Object result = work(call, single, ir::axisAt(single.shape, call.constant("dim")));
                std::vector<ir::Tensor> parts;
                for (const Object& part : elementsOf(result))
                    parts.push_back(ir::reshape(call.builder, *part.as<ir::Tensor>(), {}));
                return result.hasIndices ? withIndices(parts[0], parts[1]) : objectOf(parts[0]);
            }};
}

template <ReduceKind kind>
Object runningTotal(const Call& call, const ir::Tensor& x, int axis) {
    const ir::Tensor totals = ir::runningTotal(call.builder, x, axis, kind);
    const auto type = call.type("dtype");
    return objectOf(type && !isFloat(type->type) ? ir::castTo(call.builder, totals, *type) : totals);
}

template <ReduceKind kind>
Object runningExtreme(const Call& call, const ir::Tensor& x, int axis) {
    const auto [values, places] = ir::runningExtreme(call.builder, x, axis, kind);
    return withIndices(values, places);
}

Object sorted(const Call& call, const ir::Tensor& x, int axis) {
    const bool isTop = call.has("k");
    const Expr count = isTop ? asInteger(call["k"], call.role("k")) : x.shape[axis].size;
    const ir::Tensor places =
        ir::sortedPlaces(call.builder, x, axis, call.flag(isTop ? "largest" : "descending", isTop), count);
    return withIndices(ir::gatherInside(call.builder, x, axis, places), places);
}

Object searchSorted(const Call& call) {
    const bool right = call.has("side") ? call.choice("side", {"left", "right"}) == "right" : call.flag("right");
    const ir::Tensor places =
        ir::searchSorted(call.builder, call.tensor("sorted_sequence"), call.operand("input"), right);
    return objectOf(ir::keepType(call.builder, places, call.flag("out_int32") ? DataType::I32 : DataType::I64));
}

} // namespace

Functions orderFunctions() {
    using enum ReduceKind;
    const std::string scan = "input, dim|axis", sort = "input, dim|axis?, descending?, stable?";
    return {
        along("cumsum", scan + "; dtype?", runningTotal<Sum>),
        along("cumprod", scan + "; dtype?", runningTotal<Prod>),
        along("cummax", scan, runningExtreme<Max>),
        along("cummin", scan, runningExtreme<Min>),
        along("logcumsumexp", scan,
              [](const Call& c, const ir::Tensor& x, int axis) {
                  return objectOf(ir::logCumSumExp(c.builder, x, axis));
              }),
        {"linear_scan", "a, b, dim|axis",
         [](const Call& c) {
             return objectOf(ir::linearScan(c.builder, c.operand("a"), c.tensor("b"), c.constant("dim")));
         }},
        along("sort", sort, sorted),
        along("argsort", sort,
              [](const Call& c, const ir::Tensor& x, int axis) { return elementsOf(sorted(c, x, axis))[1]; }),
        along("topk", "input, k, dim|axis?, largest?, sorted?", sorted),
        {"searchsorted", "sorted_sequence, input|values; out_int32?, right?, side?", searchSorted},
        {"bucketize", "input, sorted_sequence|boundaries; out_int32?, right?", searchSorted},
    };
}

} // namespace tileroll::language
