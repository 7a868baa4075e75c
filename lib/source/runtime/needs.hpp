// What a call's tensors need of a binary.
#pragma once

#include "binding/binding.hpp"
#include "lowering/coverage.hpp"

namespace tileroll {

/// The coverage with the types that the tensors have, for row-major ones. A list of mixed types keeps its first
/// declared.
Coverage typesOf(const ir::Program& program, Binding& binding);

/// Whether the tensors are all row-major and of the coverage's types.
bool areUniform(const ir::Program& program, Binding& binding, const Coverage& coverage);

/// Why they need their own binary: "'x' is bf16, item 3 of 'g' is not row-major".
std::string describeNeeds(const ir::Program& program, Binding& binding);

/// Whether a binary for `built` has every path that `wanted` asks for.
bool covers(const Coverage& built, const Coverage& wanted);

/// Finds the forms that each section's items take.
class FormFinder {
public:
    /// Cuts the program into sections, which takes a while.
    FormFinder(const ir::Program& program, Coverage types);

    /// Linear in the items.
    Coverage coverageFor(Binding& binding) const;

private:
    Coverage types_;
    std::size_t sections_ = 0;
    /// For each result of `isTaken_`: its section and form.
    std::vector<std::pair<std::size_t, Coverage::Form>> questions_;
    Evaluator isTaken_;
};

} // namespace tileroll
