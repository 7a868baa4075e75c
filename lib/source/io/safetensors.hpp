#pragma once

#include "io/tensor.hpp"

#include <filesystem>
#include <istream>

namespace tileroll {

using Metadata = std::map<std::string, std::string>;

/// Reads the tensors that are asked for, and no others. Throws Error.
class SafetensorsReader {
public:
    struct Entry {
        /// As the file spells it. A type that tileroll lacks is an error only when the tensor is read.
        std::string type;
        std::vector<std::int64_t> shape;
        /// The first byte and the end, counted from the end of the header.
        std::vector<std::int64_t> offsets;
    };

    /// Checks the whole header against the stream's length. The stream must outlive the reader.
    explicit SafetensorsReader(std::istream& stream);

    const std::map<std::string, Entry>& entries() const { return entries_; }
    const Metadata& metadata() const { return metadata_; }
    Tensor read(const std::string& name);

private:
    std::istream& stream_;
    std::int64_t dataStart_ = 0;
    std::map<std::string, Entry> entries_;
    Metadata metadata_;
};

using NamedTensors = std::vector<std::pair<std::string, TensorView>>;

/// Host tensors of any strides. Replaces the file whole or not at all. Throws Error.
void writeSafetensors(const std::filesystem::path& path, const NamedTensors& tensors, const Metadata& metadata = {});

} // namespace tileroll
