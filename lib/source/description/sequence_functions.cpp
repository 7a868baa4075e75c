// Python's functions of tuples, which are what loops run over.
#include "description/call.hpp"

#include <tileroll/error.hpp>

#include <algorithm>
#include <fmt/format.h>

namespace tileroll::language {
namespace {

constexpr std::int64_t longestRange = 100'000;

Object range(const Call& call) {
    const auto constant = [&](std::string_view name, std::int64_t otherwise) {
        if (const auto* given = call[name].as<Expr>(); given && given->type().isIndex && !given->asInteger())
            throw Error(fmt::format(
                "a loop is written out, so range takes constants, not {}; for a tensor of numbers, write arange",
                toString(*given)));
        return call.constant(name, otherwise);
    };
    const std::int64_t start = call.has("stop") ? constant("start", 0) : 0, step = constant("step", 1);
    const std::int64_t stop = constant(call.has("stop") ? "stop" : "start", 0);
    if (step == 0)
        throw Error("the step of range cannot be 0");
    Objects numbers;
    for (std::int64_t number = start; step > 0 ? number < stop : number > stop;) {
        if (std::ssize(numbers) == longestRange)
            throw Error(fmt::format("this range is too long to write out: the limit is {} numbers", longestRange));
        numbers.push_back(objectOf(Expr(number)));
        if (__builtin_add_overflow(number, step, &number))
            break;
    }
    return objectOf(std::move(numbers));
}

const Objects& tupleIn(const Object& object, const std::string& role) {
    if (!object.as<Tuple>())
        throw Error(fmt::format("{} must be a tuple, not {}", role, describe(object)));
    return **object.as<Tuple>();
}

Object enumerate(const Call& call) {
    Objects pairs;
    for (const Object& element : tupleIn(call["iterable"], call.role("iterable")))
        pairs.push_back(objectOf(Objects{objectOf(Expr(call.constant("start")) + std::ssize(pairs)), element}));
    return objectOf(std::move(pairs));
}

Object zip(const Call& call) {
    std::vector<Objects> rows(tupleIn(call["first"], call.role("first")).size());
    for (const char* name : {"first", "second", "third", "fourth"}) {
        if (!call.has(name))
            continue;
        const Objects& column = tupleIn(call[name], call.role(name));
        rows.resize(std::min(rows.size(), column.size()));
        for (std::size_t k = 0; k < rows.size(); ++k)
            rows[k].push_back(column[k]);
    }
    Objects tuples;
    for (Objects& row : rows)
        tuples.push_back(objectOf(std::move(row)));
    return objectOf(std::move(tuples));
}

Object backwards(const Call& call) {
    const Objects& elements = tupleIn(call["sequence"], call.role("sequence"));
    return objectOf(Objects(elements.rbegin(), elements.rend()));
}

} // namespace

Functions sequenceFunctions() {
    // Each element stays what it is, a list or not.
    return {
        {"range", "start, stop?, step?", range, true},
        {"enumerate", "iterable, start?", enumerate, true},
        {"zip", "first, second?, third?, fourth?", zip, true},
        {"reversed", "sequence", backwards, true},
    };
}

} // namespace tileroll::language
