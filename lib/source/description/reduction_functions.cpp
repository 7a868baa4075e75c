#include "description/call.hpp"
#include "program/elementwise.hpp"
#include "program/reductions.hpp"
#include "program/views.hpp"

#include <tileroll/error.hpp>

#include <numeric>

namespace tileroll::language {
namespace {

using Reduction = std::function<ir::Tensor(const Call&, const ir::Tensor&, const ir::Axes&)>;

/// `var(False)` gives `unbiased`, not `dim`.
bool dimIsFlag(const Call& call) {
    const auto* dim = call["dim"].as<Expr>();
    return dim && dim->type() == Type(DataType::Bool);
}

ir::Tensor inputOf(const Call& call) {
    const auto type = call.type("dtype");
    return type ? ir::castTo(call.builder, call.input(), *type) : call.input();
}

ir::Axes axesOf(const Call& call, const ir::Shape& shape, bool mayBeFlag = false) {
    const auto dims = mayBeFlag && dimIsFlag(call) ? std::vector<std::int64_t>{} : call.constants("dim");
    // A tensor without axes answers to 0 and -1.
    ir::Axes axes = ir::axesAt(shape.empty() ? ir::Shape{{1}} : shape, dims);
    if (dims.empty() || shape.empty()) {
        axes.resize(shape.size());
        std::iota(axes.begin(), axes.end(), 0);
    }
    return axes;
}

Object finish(const Call& call, const ir::Tensor& reduced, const ir::Axes& axes) {
    if (!call.flag("keepdim"))
        return objectOf(ir::dropAxes(call.builder, reduced, axes));
    const ir::Tensor x = call.input();
    for (const int axis : axes)
        if (ir::isStar(x.shape[axis]))
            throw Error("keepdim cannot keep the axes of " + describe(x) +
                        "; leave it out, and the result still broadcasts");
    return objectOf(reduced);
}

Function reducing(std::string_view name, std::string parameters, const Reduction& reduce) {
    const bool takesFlag = parameters.find("unbiased") != std::string::npos;
    return {name, std::move(parameters), [=](const Call& call) {
                const ir::Tensor x = inputOf(call);
                const ir::Axes axes = axesOf(call, x.shape, takesFlag);
                return finish(call, reduce(call, x, axes), axes);
            }};
}

template <auto reduce>
ir::Tensor plain(const Call& call, const ir::Tensor& x, const ir::Axes& axes) {
    return reduce(call.builder, x, axes);
}

/// A sum or a product of integers is i64, unless `dtype` says otherwise.
template <auto reduce>
ir::Tensor total(const Call& call, const ir::Tensor& x, const ir::Axes& axes) {
    const ir::Tensor sum = reduce(call.builder, x, axes);
    const auto type = call.type("dtype");
    return type && !isFloat(type->type) ? ir::castTo(call.builder, sum, *type) : sum;
}

template <ReduceKind kind>
ir::Tensor extreme(const Call& call, const ir::Tensor& x, const ir::Axes& axes) {
    return ir::extreme(call.builder, x, axes, kind);
}

template <ReduceKind kind>
ir::Tensor truth(const Call& call, const ir::Tensor& x, const ir::Axes& axes) {
    if (x.type == DataType::U8)
        call.builder.warn("any and all of u8 give bool here, and u8 in PyTorch; cast the input with .bool()");
    return ir::extreme(call.builder, ir::castTo(call.builder, x, {DataType::Bool}), axes, kind);
}

template <ReduceKind kind>
ir::Tensor place(const Call& call, const ir::Tensor& x, const ir::Axes& axes) {
    if (call.has("dim") && !axes.empty())
        return ir::placeOfExtreme(call.builder, x, call.axis("dim"), kind);
    const ir::Tensor found = ir::placeOfExtreme(call.builder, ir::flatten(call.builder, x, 0, -1), 0, kind);
    return ir::withShape(call.builder, found, ir::Shape(x.shape.size(), {1}));
}

ir::Tensor variance(const Call& call, const ir::Tensor& x, const ir::Axes& axes) {
    const bool isUnbiased = call.flag(dimIsFlag(call) ? "dim" : "unbiased", true);
    return ir::variance(call.builder, x, axes, call.scalar("correction", isUnbiased ? 1 : 0));
}

ir::Tensor deviation(const Call& call, const ir::Tensor& x, const ir::Axes& axes) {
    return std::get<ir::Tensor>(ir::elementwise(call.builder, "sqrt", {variance(call, x, axes)}));
}

ir::Tensor norm(const Call& call, const ir::Tensor& x, const ir::Axes& axes) {
    const bool isFrobenius = call["p"].as<std::string>() && call.choice("p", {"fro"}) == "fro";
    return ir::norm(call.builder, x, axes, isFrobenius ? 2 : call.scalar("p", 2));
}

template <auto normalise>
Object normalising(const Call& call) {
    const ir::Tensor x = inputOf(call);
    if (!call.has("dim") && (x.shape.size() > 1 || ir::starOf(x.shape)))
        call.builder.warn("with no 'dim' this runs over all axes, where PyTorch picks one; give 'dim'");
    return objectOf(normalise(call.builder, x, axesOf(call, x.shape)));
}

} // namespace

Functions reductionFunctions() {
    using enum ReduceKind;
    const std::string usual = "input, dim|axis?, keepdim|keepdims?";
    const std::string spread = "input, dim|axis?, unbiased?, keepdim|keepdims?; correction?";
    return {
        reducing("sum", usual + "; dtype?", total<ir::sum>),
        reducing("prod", usual + "; dtype?", total<ir::prod>),
        reducing("mean", usual + "; dtype?", plain<ir::mean>),
        reducing("logsumexp", usual, plain<ir::logSumExp>),
        reducing("amax", usual, extreme<Max>),
        reducing("amin", usual, extreme<Min>),
        reducing("argmax", usual, place<Max>),
        reducing("argmin", usual, place<Min>),
        reducing("any", usual, truth<Max>),
        reducing("all", usual, truth<Min>),
        reducing("var", spread, variance),
        reducing("std", spread, deviation),
        reducing("norm", "input, p|ord?, dim|axis?, keepdim|keepdims?; dtype?", norm),
        {"softmax", "input, dim|axis?, dtype?", normalising<ir::softmax>},
        {"log_softmax", "input, dim|axis?, dtype?", normalising<ir::logSoftmax>},
    };
}

} // namespace tileroll::language
