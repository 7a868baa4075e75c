// Inputs made from a description's `sample` block.
#pragma once

#include "description/description.hpp"
#include "io/tensor.hpp"

namespace tileroll {

/// The sizes and scalars that `sample` gives, and no tensors.
std::map<std::string, std::vector<Scalar>> scalarsOf(const Sample& sample);

/// Throws Error, naming them all, if sizes or scalars are missing. The padding of a blocked layout is random too,
/// since no kernel may read it. With no seed, the tensors have no values, and take no pages.
HostArguments sampleInputs(const ir::Program& program, const Sample& sample, std::optional<std::uint64_t> seed = 0);

/// Fills a row-major tensor with the same values on every machine. By default floats lie in -2..2 and signed integers
/// in -100..100; u8 and bool take any value.
void fillRandomly(const TensorView& tensor, std::uint64_t seed, std::optional<Scalar> min = {},
                  std::optional<Scalar> max = {});

} // namespace tileroll
