// Stars and strides. Axes are sorted and merged only for tensors that are not row-major, or where a plan asks.
#include "binding/binding.hpp"

#include "program/shape.hpp"
#include "support/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace tileroll {
namespace {

using Strides = std::array<std::int64_t, ir::maxStoredAxes>;
static_assert(maxAxes == portable::mostAxes);

Strides stridesOf(const TensorView& tensor) {
    Strides strides{};
    std::copy(tensor.strides.begin(), tensor.strides.end(), strides.begin());
    if (tensor.strides.empty())
        portable::rowMajorStrides(tensor.shape.data(), static_cast<int>(tensor.shape.size()), strides.data());
    return strides;
}

bool isEmpty(const TensorView& tensor) {
    return std::find(tensor.shape.begin(), tensor.shape.end(), 0) != tensor.shape.end();
}

} // namespace

std::span<const std::int64_t> Binding::starShape(const Signature::Star& star, std::size_t item) const {
    const auto [buffer, axis] = star.source;
    const std::vector<TensorView>& views = *tensors_[buffer].views;
    if (views.empty())
        return {};
    const std::vector<std::int64_t>& shape = views[star.perItem ? item : 0].shape;
    return {shape.data() + axis, shape.size() + 1 - signature_.starAt[buffer].size()};
}

std::span<const std::int64_t> Binding::starShape(std::string_view name, std::size_t item) const {
    for (const Signature::Star& star : signature_.stars)
        if (star.name == name)
            return starShape(star, item);
    throw InternalError("internal error: no input has *" + std::string(name));
}

std::size_t Binding::physicalAxis(Place place, std::size_t item) const {
    std::size_t axis = 0;
    for (const int star : std::span(signature_.starAt[place.buffer]).first(place.axis))
        axis += star < 0 ? 1 : starShape(signature_.stars[static_cast<std::size_t>(star)], item).size();
    return axis;
}

const portable::StarLayout& Binding::layoutOf(std::size_t star, std::size_t item) {
    arrangeStar(star);
    return stars_[star].layouts[signature_.stars[star].perItem ? item : 0];
}

void Binding::arrangeStar(std::size_t id) {
    const Signature::Star& star = signature_.stars[id];
    StarAxes& axes = stars_[id];
    if (!axes.sizes.empty())
        return;
    const std::size_t count = star.perItem ? items_ : 1;
    axes.layouts.reserve(count);
    axes.sizes.assign(maxAxes, Values(count));
    for (std::size_t item = 0; item < count; ++item) {
        // Until `visit` returns true. A star that the items share must suit the tensors of them all.
        const auto forEachTensor = [&](auto visit) {
            for (const Place& place : star.places) {
                const auto* views = tensors_[place.buffer].views;
                for (std::size_t i = item; views && i < (star.perItem ? item + 1 : views->size()); ++i)
                    if (!isEmpty((*views)[i]) && visit(stridesOf((*views)[i]).data() + physicalAxis(place, i)))
                        return;
            }
        };
        const auto shape = starShape(star, item);
        portable::StarLayout& layout = axes.layouts.emplace_back(shape.data(), static_cast<int>(shape.size()));
        if (!rowMajor_) {
            if (!star.ordered)
                forEachTensor([&](const std::int64_t* strides) { return layout.sortBy(strides); });
            forEachTensor([&](const std::int64_t* strides) { return layout.accommodate(strides), false; });
        }
        std::int64_t merged[maxAxes];
        layout.merge(merged);
        for (std::size_t axis = 0; axis < maxAxes; ++axis)
            axes.sizes[axis][item] = {merged[axis]};
    }
}

void Binding::arrangeStrides(std::size_t buffer, bool keep) {
    Tensors& tensors = tensors_[buffer];
    const std::vector<int>& starAt = signature_.starAt[buffer];
    const std::size_t count = tensors.views->size();
    std::size_t rank = 0;
    for (const int star : starAt)
        rank += star < 0 ? 1 : maxAxes;
    std::vector<std::int64_t> sizes(rank), strides(rank);
    if (keep)
        tensors.strides.assign(rank, Values(count));
    else
        tensors.dense.resize(count);

    for (std::size_t item = 0; item < count; ++item) {
        const TensorView& tensor = (*tensors.views)[item];
        const Strides given = stridesOf(tensor);
        std::size_t from = 0, to = 0;
        for (const int star : starAt) {
            if (star < 0) {
                sizes[to] = tensor.shape[from];
                strides[to++] = given[from++];
                continue;
            }
            const auto id = static_cast<std::size_t>(star);
            layoutOf(id, item).merge(&sizes[to], given.data() + from, &strides[to]);
            from += starShape(signature_.stars[id], item).size();
            to += maxAxes;
        }
        const bool dense = portable::settleStrides(sizes.data(), static_cast<int>(rank), strides.data());
        plain_ &= dense;
        if (!keep)
            tensors.dense[item] = {dense};
        for (std::size_t axis = 0; axis < rank && keep; ++axis)
            tensors.strides[axis][item] = {strides[axis]};
    }
}

} // namespace tileroll
