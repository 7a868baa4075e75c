#include "description/call.hpp"

#include "program/random.hpp"

#include <tileroll/error.hpp>

#include <algorithm>

namespace tileroll::language {
namespace {

template <auto distribution>
Object drawFloats(const Call& call) {
    if (!call.has("input"))
        return objectOf(distribution(call.builder, {call.shape("size"), call["size"].isList, call.seed()},
                                     call.type("dtype").value_or(ir::ElementType{DataType::F32})));
    const ir::Tensor model = call.input();
    return objectOf(distribution(call.builder, {model.shape, model.perItem, call.seed()},
                                 call.type("dtype").value_or(ir::ElementType{model.type, model.typeFrom})));
}

/// randint(high, size) or randint(low, high, size).
Object drawIntegers(const Call& call) {
    Objects given{call["low"], call["high"], call["size"]};
    std::erase_if(given, [](const Object& argument) { return argument.isNone(); });
    if (given.size() < 2 || !given.back().as<Tuple>())
        throw Error("randint needs 'high', and a tuple for 'size'");
    const Expr low = given.size() == 3 ? asInteger(given[0], call.role("low")) : 0;
    const ir::Draw draw{asShape(given.back(), call.role("size")), std::ranges::any_of(given, &Object::isList),
                        call.seed()};
    const ir::Tensor drawn =
        ir::uniformIntegers(call.builder, draw, low, asInteger(given.end()[-2], call.role("high")));
    return objectOf(call.has("dtype") ? ir::castTo(call.builder, drawn, *call.type("dtype")) : drawn);
}

Object dropout(const Call& call) {
    const Expr trains = call.has("training") ? asCondition(call["training"], call.role("training")) : boolean(true);
    const Expr chance =
        select(trains, cast(DataType::F64, call.scalar("p", real(DataType::F64, 0.5))), zero(DataType::F64));
    return objectOf(ir::dropout(call.builder, call.input(), chance, call.seed()));
}

} // namespace

Functions randomFunctions() {
    const std::string options = "; dtype?, device?, seed?";
    return {
        {"rand", "*size" + options, drawFloats<ir::uniform>},
        {"randn", "*size" + options, drawFloats<ir::normal>},
        {"rand_like", "input" + options, drawFloats<ir::uniform>},
        {"randn_like", "input" + options, drawFloats<ir::normal>},
        {"randint", "low?, high?, size?" + options, drawIntegers},
        {"dropout", "input, p?, training|train?; seed?", dropout},
    };
}

} // namespace tileroll::language
