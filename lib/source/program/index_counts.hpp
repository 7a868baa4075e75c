#pragma once

#include "program/program.hpp"

namespace tileroll::ir {

struct IndexCounts {
    /// It has the same inputs, writes to none of them, and has an i64 output without axes for each place.
    Program program;
    /// In the order of the outputs.
    std::vector<std::string> places;

    const std::string& outputFor(std::size_t place) const {
        return program.buffers[program.outputs[place].buffer].name;
    }
    /// "file:3:9: 2 indices are out of range"
    std::string describe(std::size_t place, std::int64_t count) const;
};

/// A program that counts, for each gather and scatter, the indices that are outside their axes.
IndexCounts indexCountsOf(const Program& program);

} // namespace tileroll::ir
