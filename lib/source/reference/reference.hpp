// The plain interpreter, against which kernels are checked. It computes each of a program's values in full, in order,
// and shares no arithmetic with the simplifier, the lowering or the preludes. All tensors are in host memory, with
// any strides. Inputs that do not fit the program throw Error.
#pragma once

#include "io/tensor.hpp"
#include "program/program.hpp"

namespace tileroll::reference {

/// Every output, in-place ones too, in new row-major tensors. The inputs stay as they are.
HostArguments run(const ir::Program& program, const Arguments& inputs);

struct Verdict {
    /// A line for each tensor that is wrong, up to a few.
    std::vector<std::string> faults{};
    std::int64_t elements = 0;
    /// Elements that differ from the plain result, where a permitted rounding error could turn them into anything.
    std::int64_t unjudged = 0;

    bool judgedNone() const { return elements > 0 && unjudged == elements; }
    bool passed() const { return faults.empty() && !judgedNone(); }
};

/// Whether a right kernel could have made the outputs in `results` from `inputs`. For a program that writes in place,
/// `inputs` holds copies from before the run. range.hpp says what is tolerated.
Verdict check(const ir::Program& program, const Arguments& inputs, const Arguments& results);

/// In all the matrix products.
std::int64_t countMultiplyAdds(const ir::Program& program, const Arguments& inputs);

struct IndicesOutside {
    std::int64_t count = 0;
    /// For each place in the description that has any.
    std::vector<std::string> messages{};
};

/// The indices of gathers and scatters that are outside their axes.
IndicesOutside countIndicesOutside(const ir::Program& program, const Arguments& inputs);

} // namespace tileroll::reference
