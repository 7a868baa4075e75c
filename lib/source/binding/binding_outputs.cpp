// The types, shapes and strides that outputs get.
#include "binding/binding.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace tileroll {

std::map<std::string, std::vector<TensorView>> Binding::outputs() {
    std::vector<std::vector<Values>> sizes(tensors_.size());
    for (const std::size_t buffer : signature_.outputs)
        sizes[buffer].resize(signature_.starAt[buffer].size());
    const Signature::Shapes& shapes = signature_.outputShapes;
    shapes.sizes.run(items_, source(), [&](std::size_t result, std::size_t, std::span<const Number> block) {
        Values& values = sizes[shapes.places[result].buffer][shapes.places[result].axis];
        values.insert(values.end(), block.begin(), block.end());
    });

    const auto describe = [&](std::size_t buffer, std::size_t item) {
        const Buffer& declared = signature_.program.buffers[buffer];
        const std::vector<int>& starAt = signature_.starAt[buffer];
        TensorView tensor{.type = declared.typeFrom ? view(static_cast<std::size_t>(*declared.typeFrom), item).type
                                                    : declared.types[0],
                          .device = device_};
        tensor.shape.reserve(physicalAxis({buffer, starAt.size()}, item));
        for (std::size_t axis = 0; axis < starAt.size(); ++axis) {
            if (starAt[axis] < 0)
                tensor.shape.push_back(sizes[buffer][axis][item].integer());
            else
                for (const std::int64_t size :
                     starShape(signature_.stars[static_cast<std::size_t>(starAt[axis])], item))
                    tensor.shape.push_back(size);
        }
        const auto refuse = [&](std::string_view reason) {
            return Error(fmt::format("{} would have shape [{}], {}", label(buffer, item), fmt::join(tensor.shape, ", "),
                                     reason));
        };
        if (tensor.shape.size() > maxAxes && tensor.shape.size() > signature_.mostAxes(buffer))
            throw refuse(fmt::format("but the most is {} axes", maxAxes));
        for (std::int64_t bytes = sizeOf(tensor.type); const std::int64_t size : tensor.shape)
            if (size < 0 || __builtin_mul_overflow(bytes, std::max<std::int64_t>(size, 1), &bytes))
                throw refuse(size < 0 ? "with a negative size" : "whose size overflows");

        tensor.strides.resize(tensor.shape.size());
        portable::rowMajorStrides(tensor.shape.data(), static_cast<int>(tensor.shape.size()), tensor.strides.data());
        for (std::size_t axis = 0; axis < starAt.size() && !rowMajor_; ++axis) {
            const std::size_t first = physicalAxis({buffer, axis}, item), end = physicalAxis({buffer, axis + 1}, item);
            if (end - first > 1)
                layoutOf(static_cast<std::size_t>(starAt[axis]), item)
                    .contiguousStrides(static_cast<int>(end - first), tensor.strides[end - 1], &tensor.strides[first]);
        }
        return tensor;
    };

    std::map<std::string, std::vector<TensorView>> result;
    for (const std::size_t buffer : signature_.outputs) {
        const Buffer& declared = signature_.program.buffers[buffer];
        std::vector<TensorView>& views = result[declared.name];
        const std::size_t count = declared.perItem ? items_ : 1;
        views.reserve(count);
        for (std::size_t item = 0; item < count; ++item)
            views.push_back(describe(buffer, item));
    }
    return result;
}

} // namespace tileroll
