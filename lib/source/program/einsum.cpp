#include "program/einsum.hpp"

#include "program/casts.hpp"
#include "program/elementwise.hpp"
#include "program/reductions.hpp"
#include "program/views.hpp"

#include <tileroll/error.hpp>

#include <algorithm>
#include <cctype>
#include <fmt/format.h>
#include <functional>

namespace tileroll::ir {
namespace {

/// A tensor, with a letter for each axis. Those that `...` stands for are digits, with 0 for the last.
struct Lettered {
    Tensor tensor;
    std::string letters;

    Axis axisOf(char letter) const { return tensor.shape[letters.find(letter)]; }
    Shape shapeOf(std::string_view some) const {
        Shape shape;
        for (const char letter : some)
            shape.push_back(axisOf(letter));
        return shape;
    }
};

bool has(std::string_view letters, char letter) {
    return letters.find(letter) != std::string_view::npos;
}

std::string lettersWhere(std::string_view letters, const std::function<bool(char)>& accept) {
    std::string found;
    for (const char letter : letters)
        if (accept(letter) && !has(found, letter))
            found += letter;
    return found;
}

std::string withDotsSpelt(std::string letters, int dotted) {
    const std::size_t dots = letters.find("...");
    if (dots != std::string::npos)
        letters.erase(dots, 3);
    if (!std::ranges::all_of(letters, [](unsigned char c) { return c < 0x80 && std::isalpha(c) != 0; }))
        throw Error("the equation of einsum takes letters, one '...' for each tensor, commas and '->'");
    for (int k = 0; dots != std::string::npos && k < dotted; ++k)
        letters.insert(dots, 1, static_cast<char>('0' + k));
    return letters;
}

/// A view with these letters. One that `x` lacks is an axis of 1, and one that it repeats picks a diagonal.
Tensor arranged(Builder& builder, const Lettered& x, const std::string& letters) {
    Shape shape;
    for (const char letter : letters)
        shape.push_back(has(x.letters, letter) ? x.axisOf(letter) : Axis{1});
    std::vector<Expr> index;
    for (std::size_t axis = 0; axis < x.letters.size(); ++axis) {
        const char letter = x.letters[axis];
        builder.requireEqual(x.axisOf(letter), x.tensor.shape[axis],
                             [&] { return fmt::format("the letter {} of einsum", letter); });
        index.push_back(positionVariable(static_cast<int>(letters.find(letter))));
    }
    return reindex(builder, x.tensor, shape, index);
}

Lettered summedTo(Builder& builder, const Lettered& x, const std::string& kept) {
    const std::string distinct = lettersWhere(x.letters, [](char) { return true; });
    Axes axes;
    for (int axis = 0; axis < std::ssize(distinct); ++axis)
        if (!has(kept, distinct[axis]))
            axes.push_back(axis);
    const Tensor all = arranged(builder, x, distinct);
    return {axes.empty() ? all : dropAxes(builder, sum(builder, all, axes), axes),
            lettersWhere(distinct, [&](char c) { return has(kept, c); })};
}

Lettered contracted(Builder& builder, const Lettered& first, const Lettered& second, const std::string& kept) {
    const Lettered a = summedTo(builder, first, kept + second.letters),
                   b = summedTo(builder, second, kept + first.letters);
    const std::string batch = lettersWhere(a.letters, [&](char c) { return has(b.letters, c) && has(kept, c); });
    const std::string depth = lettersWhere(a.letters, [&](char c) { return !has(kept, c); });
    const std::string rows = lettersWhere(a.letters, [&](char c) { return !has(b.letters, c); });
    const std::string columns = lettersWhere(b.letters, [&](char c) { return !has(a.letters, c); });
    const std::string letters = batch + rows + columns;
    if (depth.empty())
        return {applied(builder, "mul", {arranged(builder, a, letters), arranged(builder, b, letters)}), letters};
    const Shape deep = commonShape(a.shapeOf(depth), b.shapeOf(depth));
    const auto asMatrices = [&](const Lettered& x, const std::string& own) {
        const Tensor lined = arranged(builder, x, batch + own + depth);
        Shape shape = x.shapeOf(batch + own);
        shape.insert(shape.end(), deep.begin(), deep.end());
        const Tensor whole = broadcastTo(builder, lined, shape, [&] {
            return fmt::format("cannot contract {} with {}", describe(a.tensor), describe(b.tensor));
        });
        shape.resize(batch.size());
        shape.insert(shape.end(), {{elementCount(x.shapeOf(own))}, {elementCount(deep)}});
        return withShape(builder, whole, shape);
    };
    const int last = static_cast<int>(batch.size()) + 1;
    const Tensor left = asMatrices(a, rows), right = transpose(builder, asMatrices(b, columns), last - 1, last);
    const Tensor product = matmul(builder, left, right);
    Shape shape(product.shape.begin(), product.shape.end() - 2);
    for (const Shape& own : {a.shapeOf(rows), b.shapeOf(columns)})
        shape.insert(shape.end(), own.begin(), own.end());
    return {withShape(builder, product, shape), letters};
}

} // namespace

Tensor einsum(Builder& builder, std::string_view equation, const std::vector<Tensor>& operands) {
    std::string text(equation);
    std::erase(text, ' ');
    const std::size_t arrow = text.find("->");
    const std::string given = text.substr(0, arrow) + ',';
    if (std::ranges::count(given, ',') != std::ssize(operands))
        throw Error(fmt::format("the equation of einsum has {} operands, but {} are given",
                                std::ranges::count(given, ','), operands.size()));

    std::vector<Lettered> terms;
    std::string all;
    int dotted = 0;
    for (std::size_t start = 0; const Tensor& x : operands) {
        const std::string own = given.substr(start, given.find(',', start) - start);
        start += own.size() + 1;
        const int unnamed = rankOf(x.shape) - static_cast<int>(withDotsSpelt(own, 0).size());
        const std::string& letters = terms.emplace_back(Lettered{x, withDotsSpelt(own, unnamed)}).letters;
        const auto star = starOf(x.shape);
        if (letters.size() != x.shape.size() || (star && std::isalpha(letters[*star]) != 0))
            throw Error(fmt::format("'{}' in the equation of einsum does not fit {}", own, describe(x)));
        dotted = std::max(dotted, unnamed);
        all += letters;
    }
    std::string once =
        lettersWhere(all, [&](char c) { return std::isalpha(c) != 0 && std::ranges::count(all, c) == 1; });
    std::ranges::sort(once);
    const std::string wanted =
        withDotsSpelt(arrow == std::string::npos ? "..." + once : text.substr(arrow + 2), dotted);
    if (wanted != lettersWhere(wanted, [&](char c) { return has(all, c); }))
        throw Error("each letter of einsum's result must be one of an operand's, and appear once");

    Lettered result = terms.front();
    for (std::size_t next = 1; next < terms.size(); ++next) {
        std::string kept = wanted;
        for (const Lettered& later : std::span(terms).subspan(next + 1))
            kept += later.letters;
        result = contracted(builder, result, terms[next], kept);
    }
    return arranged(builder, summedTo(builder, result, wanted), wanted);
}

} // namespace tileroll::ir
