// Convolutions and pooling.
#include "description/call.hpp"

#include "program/elementwise.hpp"
#include "program/views.hpp"
#include "program/windows.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

namespace tileroll::language {
namespace {

/// An argument that is one int, or one for each of `count` axes.
Expr forAxis(const Call& call, std::string_view name, std::size_t axis, std::size_t count, const Expr& otherwise) {
    if (!call.has(name))
        return otherwise;
    const Objects given = elementsOf(call[name]);
    if (given.size() != 1 && given.size() != count)
        throw Error(fmt::format("{} must be an int or a tuple of {}", call.role(name), count));
    return asInteger(given[axis % given.size()], call.role(name));
}

ir::Windows poolingWindows(const Call& call, std::size_t count) {
    ir::Windows windows;
    for (std::size_t axis = 0; axis < count; ++axis) {
        const Expr size = forAxis(call, "kernel_size", axis, count, {});
        windows.push_back({size, forAxis(call, "stride", axis, count, size), forAxis(call, "padding", axis, count, 0),
                           forAxis(call, "dilation", axis, count, 1), 0, call.flag("ceil_mode")});
    }
    return windows;
}

template <std::size_t count>
Object maxPool(const Call& call) {
    return objectOf(ir::maxPool(call.builder, call.input(), poolingWindows(call, count)));
}

template <std::size_t count>
Object averagePool(const Call& call) {
    return objectOf(
        ir::averagePool(call.builder, call.input(), poolingWindows(call, count), call.flag("count_include_pad", true)));
}

template <std::size_t count>
Object convolve(const Call& call) {
    const ir::Tensor weight = call.tensor("weight");
    if (weight.shape.size() != count + 2 || ir::starOf(weight.shape))
        throw Error(fmt::format("{} must have {} axes, but is {}", call.role("weight"), count + 2, describe(weight)));
    ir::Windows windows;
    for (std::size_t axis = 0; axis < count; ++axis) {
        ir::Window& window = windows.emplace_back(ir::Window{.size = weight.shape[axis + 2].size,
                                                             .stride = forAxis(call, "stride", axis, count, 1),
                                                             .dilation = forAxis(call, "dilation", axis, count, 1)});
        if (!call["padding"].as<std::string>()) {
            window.padding = forAxis(call, "padding", axis, count, 0);
        } else if (call.choice("padding", {"valid", "same"}) == "same") {
            if (window.stride != Expr(1))
                throw Error("padding=\"same\" needs a stride of 1");
            const Expr total = max(window.dilation * (window.size - 1), 0);
            window.padding = floorDiv(total, 2);
            window.extraPadding = mod(total, 2);
        }
    }
    const ir::Tensor result =
        ir::convolve(call.builder, call.input(), weight, windows, forAxis(call, "groups", 0, 1, 1));
    if (!call.has("bias"))
        return objectOf(result);
    const ir::Tensor given = call.tensor("bias");
    ir::Shape shape{weight.shape[0]};
    const ir::Tensor bias = ir::conformTo(call.builder, given, shape, [&] {
        return fmt::format("the bias {} does not fit {}", describe(given), describe(weight));
    });
    shape.resize(count + 1, {1});
    return objectOf(ir::applied(call.builder, "add", {result, ir::withShape(call.builder, bias, shape)}));
}

Object unfold(const Call& call) {
    return objectOf(ir::unfold(call.builder, call.input(), call.axis("dimension"),
                               asInteger(call["size"], call.role("size")), asInteger(call["step"], call.role("step"))));
}

} // namespace

Functions windowFunctions() {
    const std::string filter = "input, weight, bias?, stride?, padding?, dilation?, groups?";
    const std::string largest = "input, kernel_size, stride?, padding?, dilation?, ceil_mode?";
    const std::string average = "input, kernel_size, stride?, padding?, ceil_mode?, count_include_pad?";
    return {
        {"unfold", "input, dimension|dim, size, step", unfold},
        {"conv1d", filter, convolve<1>},
        {"conv2d", filter, convolve<2>},
        {"max_pool1d", largest, maxPool<1>},
        {"max_pool2d", largest, maxPool<2>},
        {"avg_pool1d", average, averagePool<1>},
        {"avg_pool2d", average, averagePool<2>},
    };
}

} // namespace tileroll::language
