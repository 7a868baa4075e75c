// Views, pieces and gathers.
#include "description/call.hpp"
#include "program/pieces.hpp"
#include "program/views.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

namespace tileroll::language {
namespace {

constexpr std::int64_t maxPieces = 4096;

std::int64_t pieceCount(std::int64_t count) {
    if (count < 1 || count > maxPieces)
        throw Error(fmt::format("cannot cut a tensor into {} pieces: the limits are 1 and {}", count, maxPieces));
    return count;
}

Object asPieces(const ir::Tensor& list) {
    Object pieces = objectOf(list);
    pieces.isPieces = true;
    return pieces;
}

Object permute(const Call& call) {
    const ir::Tensor x = call.input();
    if (ir::starOf(x.shape))
        throw Error("cannot permute " + describe(x) + ": the axes of a * cannot be named; transpose those beside it");
    const std::vector<int> order = ir::axesAt(x.shape, call.constants("dims"));
    if (order.size() != x.shape.size())
        throw Error(fmt::format("permute needs {} dims for {}, not {}", x.shape.size(), describe(x), order.size()));
    return objectOf(ir::permute(call.builder, x, order));
}

Object view(const Call& call) {
    const auto* type = call["shape"].as<ir::ElementType>();
    if (!type)
        return objectOf(ir::reshape(call.builder, call.input(), call.shape("shape")));
    if (type->from)
        throw Error("view needs one type, not one that is chosen at run time");
    return objectOf(ir::reinterpret(call.builder, call.input(), type->type));
}

Object squeeze(const Call& call) {
    if (!call.has("dim"))
        throw Error("squeeze needs 'dim', so that the result's rank does not depend on the data");
    const ir::Tensor x = call.input();
    return objectOf(x.shape.empty() ? x : ir::squeeze(call.builder, x, ir::axesAt(x.shape, call.constants("dim"))));
}

Object roll(const Call& call) {
    const ir::Tensor x = call.input();
    const Objects shifts = elementsOf(call["shifts"]);
    std::vector<std::int64_t> dims = call.constants("dims");
    ir::Tensor rolled = dims.empty() ? ir::flatten(call.builder, x, 0, -1) : x;
    if (dims.empty())
        dims = {0};
    if (shifts.size() != dims.size())
        throw Error(fmt::format("roll needs a dim for each shift, not {} for {}", dims.size(), shifts.size()));
    for (std::size_t i = 0; i < dims.size(); ++i)
        rolled = ir::roll(call.builder, rolled, asInteger(shifts[i], call.role("shifts")),
                          ir::axisAt(rolled.shape, dims[i]));
    return objectOf(ir::withShape(call.builder, rolled, x.shape));
}

Object pad(const Call& call) {
    call.choice("mode", {"constant"});
    const ir::Tensor x = call.input();
    const Objects amounts = elementsOf(call["pad"]);
    if (amounts.size() % 2 != 0 || amounts.size() > 2 * x.shape.size())
        throw Error(fmt::format("pad takes two numbers for each of the last axes of {}, not {} in all", describe(x),
                                amounts.size()));
    std::vector<std::pair<Expr, Expr>> margins(x.shape.size(), {0, 0});
    for (std::int64_t i = 0; 2 * i < std::ssize(amounts); ++i)
        margins[ir::axisAt(x.shape, -1 - i)] = {asInteger(amounts[2 * i], call.role("pad")),
                                                asInteger(amounts[2 * i + 1], call.role("pad"))};
    return objectOf(ir::pad(call.builder, x, margins, call.scalar("value", 0)));
}

Object join(const Call& call, bool isStack) {
    const std::int64_t dim = call.constant("dim");
    if (const auto* list = call["tensors"].as<ir::Tensor>()) {
        if (!list->perItem)
            throw Error(fmt::format("{} is not a list, so there is nothing to join; write [a, b] for several tensors",
                                    describe(*list)));
        if (!isStack && list->shape.empty())
            throw Error("cat needs an axis; write stack to join items that have none");
        return objectOf(isStack ? ir::stackItems(call.builder, *list, ir::gapAt(list->shape, dim))
                                : ir::catItems(call.builder, *list, ir::axisAt(list->shape, dim)));
    }
    std::vector<ir::Tensor> parts;
    for (const Object& part : elementsOf(call["tensors"]))
        parts.push_back(asTensor(part, "each of " + call.role("tensors")));
    if (parts.empty())
        throw Error("there are no tensors to join");
    return objectOf(isStack ? ir::stack(call.builder, parts, dim) : ir::cat(call.builder, parts, dim));
}

/// How many pieces of `size` an axis has: by its own length, if both are constants.
std::optional<std::int64_t> countPieces(const Expr& length, const Expr& size) {
    if (!length.asInteger() || size.asInteger().value_or(0) <= 0)
        return std::nullopt;
    return max(ceilDiv(length, size), 1).asInteger();
}

Object chunk(const Call& call) {
    const ir::Tensor x = call.input();
    const int axis = call.axis("dim");
    const std::int64_t count = pieceCount(call.constant("chunks"));
    const Expr size = ceilDiv(x.shape[axis].size, count);
    return objectOf(ir::splitEvery(call.builder, x, axis, size, countPieces(x.shape[axis].size, size).value_or(count)));
}

Object split(const Call& call) {
    const ir::Tensor x = call.input();
    const int axis = call.axis("dim");
    const Object& given = call["sizes"];
    if (const auto* tuple = given.as<Tuple>()) {
        pieceCount(std::ssize(**tuple));
        std::vector<Expr> sizes;
        for (const Object& size : **tuple)
            sizes.push_back(asInteger(size, call.role("sizes")));
        return objectOf(ir::split(call.builder, x, axis, sizes));
    }
    if (const auto* counts = given.as<ir::Tensor>())
        return asPieces(ir::splitIntoItems(call.builder, x, axis, *counts));
    const Expr size = asInteger(given, call.role("sizes"));
    if ((given.isList || size.perItem()) && !call.unpacked && !x.perItem)
        return asPieces(ir::splitIntoItems(call.builder, x, axis, size));
    auto count = countPieces(x.shape[axis].size, size);
    if (!count && !(count = call.unpacked))
        throw Error("the number of pieces is not known; unpack them into names, or give a size for each item");
    return objectOf(ir::splitEvery(call.builder, x, axis, size, pieceCount(*count)));
}

Object unbind(const Call& call) {
    const ir::Tensor x = call.input();
    const int axis = call.axis("dim");
    const auto fixed = x.shape[axis].size.asInteger();
    if (call.unpacked || (x.perItem && fixed))
        return objectOf(ir::unbind(call.builder, x, axis, pieceCount(call.unpacked ? *call.unpacked : *fixed)));
    return asPieces(ir::unbindIntoItems(call.builder, x, axis));
}

Object repeat(const Call& call) {
    ir::Tensor x = call.input();
    const ir::Shape counts = call.shape("repeats");
    if (counts.size() < x.shape.size() || ir::starOf(x.shape) || ir::starOf(counts))
        throw Error(fmt::format("repeat needs a count for each axis of {}, not {}", describe(x), counts.size()));
    while (x.shape.size() < counts.size())
        x = ir::insertAxis(call.builder, x, 0);
    for (int axis = 0; axis < ir::rankOf(counts); ++axis)
        x = ir::repeat(call.builder, x, axis, counts[axis].size, false);
    return objectOf(x);
}

Object repeatInterleave(const Call& call) {
    if (call["repeats"].as<ir::Tensor>())
        throw Error(
            "repeat_interleave takes one int, since with a tensor the size of its result would depend on the data");
    const ir::Tensor x = call.has("dim") ? call.input() : ir::flatten(call.builder, call.input(), 0, -1);
    const int axis = ir::axisAt(x.shape, call.constant("dim"));
    return objectOf(ir::repeat(call.builder, x, axis, asInteger(call["repeats"], call.role("repeats")), true));
}

/// x[:, ..., :, subscript] along `dim`.
Object indexedAlong(const Call& call, const ir::Subscript& subscript) {
    const std::int64_t dim = call.constant("dim");
    call.axis("dim");
    std::vector<ir::Subscript> index(dim < 0 ? -dim - 1 : dim, ir::Slice{});
    index.insert(dim < 0 ? index.begin() : index.end(), subscript);
    if (dim < 0)
        index.insert(index.begin(), ir::Ellipsis{});
    return objectOf(ir::getItem(call.builder, call.input(), index));
}

Object narrow(const Call& call) {
    const ir::Tensor x = call.input();
    const Expr size = x.shape[call.axis("dim")].size, given = asInteger(call["start"], call.role("start"));
    const Expr start = select(less(given, 0), given + size, given),
               length = asInteger(call["length"], call.role("length"));
    call.builder.require(lessEqual(0, start) & lessEqual(start + call.builder.extent(length), size),
                         [] { return "cannot take {} elements from {} on of an axis of size {}"; },
                         {length, given, size});
    return objectOf(ir::narrow(call.builder, x, call.axis("dim"), start, length));
}

Object transposeMatrix(const Call& call) {
    const ir::Tensor x = call.input();
    if (x.shape.size() > 2 || ir::starOf(x.shape))
        throw Error("t takes at most two axes, not " + describe(x) + "; write x.mT or transpose");
    return objectOf(x.shape.size() == 2 ? ir::transpose(call.builder, x, 0, 1) : x);
}

} // namespace

Functions viewFunctions() {
    const auto itself = [](const Call& c) { return objectOf(c.input()); };
    const auto reshapeAs = [](const Call& c) {
        return objectOf(ir::reshape(c.builder, c.input(), c.tensor("other").shape));
    };
    return {
        {"contiguous", "input", itself},
        {"clone", "input", itself},
        {"detach", "input", [](const Call& c) { return objectOf(ir::detached(c.input())); }},
        {"permute", "input, *dims", permute},
        {"transpose", "input, dim0, dim1",
         [](const Call& c) { return objectOf(ir::transpose(c.builder, c.input(), c.axis("dim0"), c.axis("dim1"))); }},
        {"t", "input", transposeMatrix},
        {"reshape", "input, *shape",
         [](const Call& c) { return objectOf(ir::reshape(c.builder, c.input(), c.shape("shape"))); }},
        {"view", "input, *shape|size|dtype", view},
        {"reshape_as", "input, other", reshapeAs},
        {"view_as", "input, other", reshapeAs},
        {"flatten", "input, start_dim?, end_dim?",
         [](const Call& c) {
             return objectOf(ir::flatten(c.builder, c.input(), c.constant("start_dim"), c.constant("end_dim", -1)));
         }},
        {"unflatten", "input, dim, sizes",
         [](const Call& c) { return objectOf(ir::unflatten(c.builder, c.input(), c.axis("dim"), c.shape("sizes"))); }},
        {"squeeze", "input, *dim|axis?", squeeze},
        {"unsqueeze", "input, dim|axis",
         [](const Call& c) {
             return objectOf(ir::insertAxis(c.builder, c.input(), ir::gapAt(c.input().shape, c.constant("dim"))));
         }},
        {"expand", "input, *size",
         [](const Call& c) { return objectOf(ir::expand(c.builder, c.input(), c.shape("size"))); }},
        {"expand_as", "input, other",
         [](const Call& c) { return objectOf(ir::expand(c.builder, c.input(), c.tensor("other").shape)); }},
        {"flip", "input, *dims",
         [](const Call& c) {
             return objectOf(ir::flip(c.builder, c.input(), ir::axesAt(c.input().shape, c.constants("dims"))));
         }},
        {"roll", "input, shifts, dims?", roll},

        {"pad", "input, pad, mode?, value?", pad},
        {"cat", "tensors, dim|axis?", [](const Call& c) { return join(c, false); }, true},
        {"stack", "tensors, dim|axis?", [](const Call& c) { return join(c, true); }, true},
        {"chunk", "input, chunks, dim|axis?", chunk},
        {"split", "input|tensor, sizes|split_size|split_size_or_sections, dim|axis?", split, true},
        {"unbind", "input, dim|axis?", unbind, true},
        {"repeat", "input, *repeats", repeat},
        {"repeat_interleave", "input, repeats, dim?", repeatInterleave},
        {"narrow", "input, dim, start, length", narrow},
        {"index_select", "input, dim, index", [](const Call& c) { return indexedAlong(c, c.tensor("index")); }},
        {"gather", "input, dim, index",
         [](const Call& c) { return objectOf(ir::gather(c.builder, c.input(), c.axis("dim"), c.tensor("index"))); }},
    };
}

} // namespace tileroll::language
