// Writes through tensors of indices.
#include "description/call.hpp"

#include "description/operators.hpp"
#include "program/elementwise.hpp"
#include "program/scatters.hpp"
#include "program/views.hpp"

#include <tileroll/error.hpp>

#include <algorithm>

namespace tileroll::language {
namespace {

ir::Combination combinationOf(const Call& call) {
    const std::string name = call.choice("reduce", {"sum", "prod", "mean", "amax", "amin"});
    const ReduceKind kind = name == "prod"   ? ReduceKind::Prod
                            : name == "amax" ? ReduceKind::Max
                            : name == "amin" ? ReduceKind::Min
                                             : ReduceKind::Sum;
    return {kind, name == "mean", call.flag("include_self", true)};
}

ir::Combination plainOrLegacy(const Call& call) {
    if (!call.has("reduce"))
        return {};
    return {call.choice("reduce", {"add", "multiply"}) == "add" ? ReduceKind::Sum : ReduceKind::Prod};
}

template <auto write>
Function scattering(std::string_view name, const std::string& more, ir::Combination (*how)(const Call&)) {
    return {name, "input, dim, index, src|source|value" + more, [=](const Call& call) {
                ir::Operand source = call.operand("src");
                if (call.has("alpha"))
                    source = ir::elementwise(call.builder, "mul", {source, call.scalar("alpha")});
                return objectOf(
                    write(call.builder, call.input(), call.axis("dim"), call.tensor("index"), source, how(call)));
            }};
}

Object indexPut(const Call& call) {
    Objects index = elementsOf(call["indices"]);
    for (Object& part : index)
        part.value =
            part.isNone() ? decltype(part.value)(ir::Slice{}) : asTensor(part, "each of " + call.role("indices"));
    if (std::ranges::none_of(index, [](const Object& part) { return part.as<ir::Tensor>(); }))
        throw Error("index_put needs a tensor of indices");
    const auto write = call.flag("accumulate") ? ir::addToItem : ir::setItem;
    return objectOf(write(call.builder, call.input(), subscriptsOf(objectOf(index)), call.operand("values")));
}

Object binCount(const Call& call) {
    if (!call.has("minlength"))
        throw Error(
            "bincount needs 'minlength', which is the number of bins here, since no size can depend on the data");
    const Expr bins = call.builder.extent(asInteger(call["minlength"], call.role("minlength")));
    const ir::Operand weights = call.has("weights") ? ir::Operand(call.tensor("weights")) : Expr(1);
    const DataType given = ir::resultType({weights});
    const DataType type = !call.has("weights") ? DataType::I64
                          : isFloat(given)     ? ir::arithmeticType(given)
                                               : DataType::F64;
    const ir::Tensor zeros = ir::fromScalars(call.builder, {{bins}}, {0}, ir::ElementType{type});
    return objectOf(ir::scatterSlices(call.builder, zeros, 0, call.input(), weights, {ReduceKind::Sum}));
}

} // namespace

Functions scatterFunctions() {
    const auto adds = [](const Call&) { return ir::Combination{ReduceKind::Sum}; };
    return {
        scattering<ir::scatterAlong>("scatter", "; reduce?", plainOrLegacy),
        scattering<ir::scatterAlong>("scatter_add", "", adds),
        scattering<ir::scatterAlong>("scatter_reduce", ", reduce; include_self?", combinationOf),
        scattering<ir::scatterSlices>("index_copy", "", plainOrLegacy),
        scattering<ir::scatterSlices>("index_fill", "", plainOrLegacy),
        scattering<ir::scatterSlices>("index_add", "; alpha?", adds),
        scattering<ir::scatterSlices>("index_reduce", ", reduce; include_self?", combinationOf),
        {"index_put", "input, indices, values, accumulate?", indexPut},
        {"bincount", "input, weights?, minlength?", binCount},
    };
}

} // namespace tileroll::language
