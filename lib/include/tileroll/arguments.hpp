#pragma once

#include <tileroll/data_type.hpp>

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace tileroll {

struct Device {
    enum class Kind : std::uint8_t { Host, Amd, Nvidia, Sycl };
    Kind kind = Kind::Host;
    int index = 0;
    bool operator==(const Device&) const = default;
};

/// Memory that the caller owns.
struct TensorView {
    void* data = nullptr;
    DataType type = DataType::F32;
    std::vector<std::int64_t> shape{};
    /// In elements; zero and negative too. Empty means row-major.
    std::vector<std::int64_t> strides{};
    Device device{};
    bool readOnly = false;
};

using Scalar = std::variant<bool, std::int64_t, double>;

/// What a kernel runs on, by the description's names. A list has an entry per item, anything else has one.
struct Arguments {
    /// Inputs and outputs. An in-place output is its input's entry.
    std::map<std::string, std::vector<TensorView>> tensors{};
    /// Scalar inputs, and sizes that no shape gives. One entry serves all the items of a list.
    std::map<std::string, std::vector<Scalar>> scalars{};
};

} // namespace tileroll
