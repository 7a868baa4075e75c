// --input and --output: which tensor of a file is which input or output.
#pragma once

#include "io/safetensors.hpp"
#include "program/program.hpp"

namespace tileroll::client {

struct Data {
    HostArguments inputs{};
    /// For a list that came from a checkpoint, its items' names there.
    std::map<std::string, std::vector<std::string>> itemNames{};
    /// Of the files whose tensors are updated in place.
    Metadata metadata{};
};

/// Each source is FILE or NAME=FILE. `scalars` override the files'. Throws Error unless they fit the program.
Data readInputs(const ir::Program& program, const std::vector<std::string>& sources,
                std::map<std::string, std::vector<Scalar>> scalars);

void writeOutputs(const std::string& file, const ir::Program& program, const Arguments& results, const Data& data);

} // namespace tileroll::client
