#include "description/operators.hpp"

#include "description/call.hpp"
#include "description/source.hpp"
#include "program/elementwise.hpp"
#include "program/reductions.hpp"
#include "program/views.hpp"
#include "support/nearest_name.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <numeric>

namespace tileroll::language {
namespace {

const std::map<std::string_view, std::string_view> binaryFunctions{
    {"+", "add"},
    {"-", "sub"},
    {"*", "mul"},
    {"/", "div"},
    {"//", "floor_divide"},
    {"%", "remainder"},
    {"**", "pow"},
    {"<", "lt"},
    {"<=", "le"},
    {">", "gt"},
    {">=", "ge"},
    {"==", "eq"},
    {"!=", "ne"},
    {"&", "bitwise_and"},
    {"|", "bitwise_or"},
    {"^", "bitwise_xor"},
    {"<<", "bitwise_left_shift"},
    {">>", "bitwise_right_shift"},
};

Object operate(ir::Builder& builder, std::string_view sign, const Objects& operands) {
    const std::string role = fmt::format("an operand of {}", sign);
    const Object &a = operands.front(), &b = operands.back();
    if (sign == "not")
        return objectOf(logicalNot(asCondition(a, role)));
    if (sign == "and" || sign == "or") {
        const Expr keepsFirst = sign == "or" ? asCondition(a, role) : logicalNot(asCondition(a, role));
        asCondition(b, role);
        return objectOf(ir::where(builder, keepsFirst, asScalar(a, role), asScalar(b, role)));
    }
    if (operands.size() == 1)
        return objectOf(sign == "+"
                            ? asOperand(a, role)
                            : ir::elementwise(builder, sign == "-" ? "neg" : "bitwise_not", {asOperand(a, role)}));
    if (sign == "@")
        return objectOf(ir::matmul(builder, asTensor(a, role), asTensor(b, role)));
    return objectOf(ir::elementwise(builder, binaryFunctions.at(sign), {asOperand(a, role), asOperand(b, role)}));
}

Object branch(ir::Builder& builder, const Object& condition, const Object& ifTrue, const Object& ifFalse) {
    const Expr holds = asCondition(condition, "the condition of 'if'");
    constexpr std::string_view role = "a branch of 'if'";
    if (!ifTrue.as<ir::Tensor>() && !ifFalse.as<ir::Tensor>())
        return objectOf(ir::where(builder, holds, asOperand(ifTrue, role), asOperand(ifFalse, role)));
    const auto context = [&] {
        return fmt::format("the branches of 'if' must have one type and shape, but are {} and {}", describe(ifTrue),
                           describe(ifFalse));
    };
    const auto *a = ifTrue.as<ir::Tensor>(), *b = ifFalse.as<ir::Tensor>();
    if (!a || !b || a->type != b->type)
        throw Error(context());
    ir::Tensor result = ir::map(builder, {holds, *a, ir::conformTo(builder, *b, a->shape, context)}, a->type,
                                [](const ir::Elements& e) { return select(e[0], e[1], e[2]); });
    if (a->typeFrom == b->typeFrom)
        result.typeFrom = a->typeFrom;
    return objectOf(result);
}

/// An attribute of torch.finfo or torch.iinfo.
Expr limit(const ir::ElementType& element, std::string_view name) {
    const DataType type = element.type;
    if (element.from || type == DataType::Bool)
        throw Error("only a fixed type of numbers has limits");
    const auto known =
        isFloat(type) ? std::vector<std::string>{"max", "min", "tiny", "eps"} : std::vector<std::string>{"max", "min"};
    if (std::ranges::count(known, name) == 0)
        throw Error(fmt::format("{} has no attribute {}{}", nameOf(type), inQuotes(name), suggestion(name, known)));
    if (isFloat(type)) {
        const auto [most, tiny, eps] = ir::limitsOf(type);
        return real(DataType::F64, name == "max" ? most : name == "min" ? -most : name == "tiny" ? tiny : eps);
    }
    const std::int64_t most = type == DataType::U8 ? 255 : INT64_MAX >> (64 - 8 * sizeOf(type));
    return name == "max" ? most : type == DataType::U8 ? 0 : -most - 1;
}

ir::Tensor reversed(ir::Builder& builder, const ir::Tensor& x) {
    if (ir::starOf(x.shape))
        throw Error("cannot reverse the axes of " + describe(x) + ": those of a * cannot be reordered");
    std::vector<int> order(x.shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    return ir::permute(builder, x, order);
}

/// As for `dim`, a position from either end must not pass a `*S`.
Object subscriptTuple(const Objects& tuple, const Object& index) {
    const std::int64_t size = std::ssize(tuple);
    const auto star =
        std::ranges::find_if(tuple, [](const Object& x) { return x.as<Axis>() != nullptr; }) - tuple.begin();
    const auto position = [&](const Object& given, std::int64_t reach) {
        const std::int64_t at = asConstant(given, "an index into a tuple");
        if (star < size && (at >= star + reach || at <= star - size))
            throw Error(fmt::format("the index {} may fall in *{}, whose axes cannot be named one by one", at,
                                    tuple[star].as<Axis>()->star));
        return at < 0 ? at + size : at;
    };
    const auto* slice = index.as<ir::Slice>();
    if (!slice) {
        const std::int64_t at = position(index, 0);
        if (at < 0 || at >= size)
            throw Error(fmt::format("the index is out of range for a tuple of {}", size));
        return tuple[at];
    }
    const std::int64_t step = slice->step ? asConstant({slice->step}, "a step through a tuple") : 1;
    if (step == 0 || (step != 1 && star < size))
        throw Error(step == 0 ? "a slice's step cannot be 0" : "the axes of a * cannot be skipped or reversed");
    const std::int64_t lowest = step > 0 ? 0 : -1, highest = size + lowest;
    const auto bound = [&](const Expr& given, std::int64_t otherwise) {
        return given ? std::clamp(position({given}, 1), lowest, highest) : otherwise;
    };
    const std::int64_t end = bound(slice->stop, step > 0 ? highest : lowest);
    Objects picked;
    for (auto at = bound(slice->start, step > 0 ? lowest : highest); step > 0 ? at < end : at > end;
         at += std::clamp(step, -size, size))
        picked.push_back(tuple[at]);
    return objectOf(std::move(picked));
}

} // namespace

Object applyOperator(ir::Builder& builder, std::string_view sign, const Objects& operands) {
    if (sign.starts_with("is")) {
        if (!operands[0].isNone() && !operands[1].isNone())
            throw Error("'is' compares only with None; write ==");
        return objectOf(boolean((operands[0].isNone() == operands[1].isNone()) == (sign == "is")));
    }
    if ((sign == "==" || sign == "!=") && operands[0].as<std::string>() && operands[1].as<std::string>())
        return objectOf(boolean((*operands[0].as<std::string>() == *operands[1].as<std::string>()) == (sign == "==")));
    if (sign == "+" && operands.size() == 2 && operands[0].as<Tuple>() && operands[1].as<Tuple>()) {
        Objects all = elementsOf(operands[0]);
        std::ranges::copy(**operands[1].as<Tuple>(), std::back_inserter(all));
        return objectOf(std::move(all));
    }
    return perform(builder, operands, [&](const Objects& all) { return operate(builder, sign, all); });
}

Object update(ir::Builder& builder, std::string_view sign, const Object& target, const Object& value) {
    const Object result = applyOperator(builder, sign, {target, value});
    const auto* old = target.as<ir::Tensor>();
    if (!old)
        return result;
    ir::Tensor kept = ir::keepType(builder, *result.as<ir::Tensor>(), old->type);
    kept.typeFrom = old->typeFrom;
    return objectOf(kept);
}

Object conditional(ir::Builder& builder, const Object& condition, const Object& ifTrue, const Object& ifFalse) {
    return perform(builder, {condition, ifTrue, ifFalse},
                   [&](const Objects& x) { return branch(builder, x[0], x[1], x[2]); });
}

Object attribute(ir::Builder& builder, const Object& object, std::string_view name) {
    if (object.hasIndices && (name == "values" || name == "indices"))
        return elementsOf(object)[name == "indices"];
    if (const auto* type = object.as<ir::ElementType>())
        return objectOf(limit(*type, name));
    const auto* x = object.as<ir::Tensor>();
    if (!x)
        throw Error(fmt::format("{} has no attribute {}", describe(object), inQuotes(name)));
    if (name == "shape" || name == "ndim")
        return callFunction(builder, name == "shape" ? "size" : "dim", {{object}});
    if (name == "dtype")
        return {ir::elementTypeOf(builder, *x)};
    if (name == "device")
        return {};
    if (name == "data")
        return objectOf(ir::detached(*x));
    if (name == "T")
        return objectOf(reversed(builder, *x));
    if (name == "mT")
        return objectOf(ir::transpose(builder, *x, ir::axisAt(x->shape, -2), ir::axisAt(x->shape, -1)));
    if (isFunction(name))
        throw Error(fmt::format("{0} is a function; call it: x.{0}(...)", name));
    throw Error(fmt::format("a tensor has no attribute {}{}", inQuotes(name),
                            name == "grad" ? "; declare the gradient as an input"
                                           : suggestion(name, {"shape", "ndim", "dtype", "T", "mT"})));
}

std::vector<ir::Subscript> subscriptsOf(const Object& index) {
    std::vector<ir::Subscript> all;
    for (const Object& part : elementsOf(index)) {
        if (part.isNone())
            all.emplace_back(ir::NewAxis{});
        else if (part.as<ir::Ellipsis>())
            all.emplace_back(ir::Ellipsis{});
        else if (const auto* slice = part.as<ir::Slice>())
            all.emplace_back(*slice);
        else if (const auto* tensor = part.as<ir::Tensor>())
            all.emplace_back(*tensor);
        else
            all.emplace_back(asInteger(part, "an index"));
    }
    return all;
}

Object sliceOf(const Objects& parts) {
    const auto part = [&](int i) { return parts[i].isNone() ? Expr() : asInteger(parts[i], "a part of a slice"); };
    return {ir::Slice{part(0), part(1), part(2)}, std::ranges::any_of(parts, &Object::isList)};
}

Object subscript(ir::Builder& builder, const Object& object, const Object& index) {
    if (const auto* tuple = object.as<Tuple>())
        return subscriptTuple(**tuple, index);
    const ir::Tensor x = asTensor(object, "what is indexed");
    if (object.isPieces && (index.as<Expr>() || index.as<ir::Slice>()))
        builder.warn("these pieces are a list here, so this indexes each of them, where PyTorch picks among them; "
                     "unpack them into names, or write [i, ...]");
    return perform(builder, {object, index},
                   [&](const Objects& all) { return objectOf(ir::getItem(builder, x, subscriptsOf(all[1]))); });
}

Object withItem(ir::Builder& builder, const Object& object, const Object& index, const Object& value) {
    const ir::Tensor x = asTensor(object, "what is assigned into");
    return perform(builder, {object, index, value}, [&](const Objects& all) {
        return objectOf(ir::setItem(builder, x, subscriptsOf(all[1]), asOperand(all[2], "the assigned value")));
    });
}

} // namespace tileroll::language
