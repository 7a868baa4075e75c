#include "program/layout.hpp"

#include "program/map.hpp"
#include "program/views.hpp"

#include <tileroll/error.hpp>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <fmt/format.h>

namespace tileroll::ir {
namespace {

constexpr std::string_view plainLetters = "abcdefgh";
constexpr std::string_view namedLetters = "gnoicdhw";
/// Of the tags for recurrent networks, each of which has a layer `l` or a time `t`.
constexpr std::string_view recurrentLetters = "ldtnigoc";
constexpr int largestBlock = 1 << 20;

/// The tags that oneDNN defines otherwise than their letters say.
const std::map<std::string_view, std::string_view> irregularTags{
    {"x", "a"},
    {"OhwI24o", "Ohwi24o"},
    {"OhwI32o", "Ohwi32o"},
    {"gOhwI24o", "gOhwi24o"},
    {"gOhwI32o", "gOhwi32o"},
    {"gIOhw2i8o16i2o", "gOIhw2i8o16i2o"},
    {"gIOdhw2i8o16i2o", "gOIdhw2i8o16i2o"},
};

struct Block {
    int size;
    char letter;
};

struct Tag {
    /// In lower case.
    std::string outer;
    std::vector<Block> blocks;
};

bool isLetter(char c) {
    return std::isalpha(static_cast<unsigned char>(c)) != 0;
}

char lower(char c) {
    return static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
}

std::vector<Block> parseBlocks(std::string_view text) {
    std::vector<Block> blocks;
    while (!text.empty()) {
        int size = 0;
        const auto digits = std::from_chars(text.data(), text.data() + text.size(), size).ptr - text.data();
        if (digits == 0 || digits == std::ssize(text) || !isLetter(text[digits]) || lower(text[digits]) != text[digits])
            throw Error("after the outer axes come blocks, each a number and a small letter, as in nChw16c");
        if (size < 1 || size > largestBlock)
            throw Error(fmt::format("a block's size must be from 1 to {}", largestBlock));
        blocks.push_back({size, text[digits]});
        text.remove_prefix(static_cast<std::size_t>(digits) + 1);
    }
    return blocks;
}

Tag parseTag(std::string_view text) {
    const std::string_view outer(text.begin(), std::ranges::find_if_not(text, isLetter));
    if (outer.empty())
        throw Error("it must begin with a letter for each axis, as in nhwc or nChw16c");
    Tag tag{{}, parseBlocks(text.substr(outer.size()))};
    if (outer.size() + tag.blocks.size() > maxStoredAxes)
        throw Error(
            fmt::format("it has {} axes and blocks; the limit is {}", outer.size() + tag.blocks.size(), maxStoredAxes));
    for (const char letter : outer) {
        if (tag.outer.find(lower(letter)) != std::string::npos)
            throw Error(fmt::format("it names the axis '{}' twice", lower(letter)));
        tag.outer += lower(letter);
    }
    for (const Block& block : tag.blocks)
        if (tag.outer.find(block.letter) == std::string::npos)
            throw Error(fmt::format("the block {}{} belongs to no outer axis", block.size, block.letter));
    for (const char letter : outer) {
        const bool isBlocked = std::ranges::count(tag.blocks, lower(letter), &Block::letter) > 0;
        if (isBlocked && letter == lower(letter))
            throw Error(fmt::format("the axis '{}' has a block, so its letter must be a capital", letter));
        if (!isBlocked && letter != lower(letter))
            throw Error(fmt::format("a capital marks a blocked axis, but '{0}' has no block such as 16{1}; write '{1}' "
                                    "for a plain axis",
                                    letter, lower(letter)));
    }
    return tag;
}

std::string inLogicalOrder(std::string letters) {
    const bool isPlain = letters.find_first_not_of(plainLetters.substr(0, letters.size())) == std::string::npos;
    const bool isRecurrent = letters.find_first_of("lt") != std::string::npos;
    const std::string_view order = isPlain ? plainLetters : isRecurrent ? recurrentLetters : namedLetters;
    if (letters.find_first_not_of(order) != std::string::npos)
        throw Error(fmt::format("its letters must be those of '{}', or come from '{}' or from '{}'",
                                plainLetters.substr(0, letters.size()), namedLetters, recurrentLetters));
    std::ranges::sort(letters, {}, [&](char letter) { return order.find(letter); });
    return letters;
}

} // namespace

Layout::Layout(std::string_view text, Shape logical) try : logical_(std::move(logical)) {
    const Tag tag = parseTag(irregularTags.contains(text) ? irregularTags.at(text) : text);
    const std::string letters = inLogicalOrder(tag.outer);
    if (starOf(logical_))
        throw Error("a layout names every axis, so the shape cannot have a *: " + describe(logical_));
    if (letters.size() != logical_.size())
        throw Error(
            fmt::format("it names {} axes, but {} has {}", letters.size(), describe(logical_), logical_.size()));

    order_.resize(letters.size() + tag.blocks.size());
    for (std::size_t axis = 0; axis < letters.size(); ++axis) {
        const std::size_t outer = cut_.size();
        order_[tag.outer.find(letters[axis])] = rankOf(cut_);
        cut_.push_back({1});
        for (std::size_t i = 0; i < tag.blocks.size(); ++i) {
            if (tag.blocks[i].letter != letters[axis])
                continue;
            order_[letters.size() + i] = rankOf(cut_);
            cut_.push_back({tag.blocks[i].size});
        }
        const Expr block = elementCount({cut_.begin() + static_cast<std::ptrdiff_t>(outer), cut_.end()});
        cut_[outer].size = ceilDiv(logical_[axis].size, block);
        padded_.push_back({cut_[outer].size * block});
        const Expr position = positionVariable(static_cast<int>(axis));
        Expr stride = block;
        cutIndex_.push_back(floorDiv(position, stride));
        for (std::size_t inner = outer + 1; inner < cut_.size(); ++inner) {
            stride = floorDiv(stride, cut_[inner].size);
            cutIndex_.push_back(mod(floorDiv(position, stride), cut_[inner].size));
        }
    }
    checkLimits(cut_, maxStoredAxes);
} catch (const Error& error) {
    throw Error(fmt::format("bad layout '{:.40}': {}", text, error.what()));
}

Shape Layout::physicalShape() const {
    Shape shape;
    for (const int axis : order_)
        shape.push_back(cut_[axis]);
    return shape;
}

std::vector<Expr> Layout::physicalIndex() const {
    std::vector<Expr> index;
    for (const int axis : order_)
        index.push_back(cutIndex_[axis]);
    return index;
}

Tensor Layout::toLogical(Builder& builder, const Tensor& physical) const {
    std::vector<int> inverse(order_.size());
    for (int axis = 0; axis < std::ssize(order_); ++axis)
        inverse[order_[axis]] = axis;
    const Tensor padded = withShape(builder, permute(builder, physical, inverse), padded_);
    Tensor logical = reindex(builder, padded, logical_, positionsOf(logical_));
    logical.input = physical.input;
    return logical;
}

Tensor Layout::toPhysical(Builder& builder, const Tensor& logical) const {
    Expr inside = boolean(true);
    for (int axis = 0; axis < rankOf(logical_); ++axis)
        if (padded_[axis] != logical_[axis])
            inside = inside & less(positionVariable(axis), logical_[axis].size);
    Tensor padded = reindex(builder, logical, padded_, positionsOf(padded_));
    if (!inside.isTrue()) {
        padded = map(builder, {padded}, logical.type,
                     [&](const Elements& e) { return select(inside, e[0], zero(e[0].type())); });
        padded.typeFrom = logical.typeFrom;
    }
    if (rankOf(cut_) <= maxAxes)
        return permute(builder, withShape(builder, padded, cut_), order_);
    // A reshape to so many axes is refused anywhere else.
    Value reshaped{.operation = Reshape{}, .operands = {padded.id}, .type = padded.type, .perItem = padded.perItem};
    for (const Axis& axis : cut_)
        reshaped.shape.push_back(axis.size);
    Tensor cut = builder.adopt(std::move(reshaped), {padded});
    cut.typeFrom = padded.typeFrom;
    return permute(builder, cut, order_);
}

} // namespace tileroll::ir
