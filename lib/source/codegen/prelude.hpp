// The prelude is all that differs between targets: the types and functions that printed kernels are written in.
//
// Each target has a list of files under prelude/, which headings cut into pieces. A source gets only the pieces that
// its kernels use, and those that they use in turn, in the order of the files.
//
//     // piece: load Access        defines these names, and is taken if any of them is used
//     // piece: decode if f16      is taken only if f16 is used as well
//     // replace: decode if f16    stands in for the piece of that heading in the target's other files
//
// All of a name's pieces are taken, so a target can add overloads to a common function.
#pragma once

#include <tileroll/unstable/machine.hpp>

#include <string>
#include <string_view>

namespace tileroll {

/// The start of a SYCL source. No other target's includes anything.
constexpr std::string_view syclInclude = "#include <sycl/sycl.hpp>\n\n";

/// The complete source: what `kernels` use of the prelude, then `kernels`, in the namespace `tileroll_kernel`.
std::string withPrelude(const Target& target, const Machine& machine, std::string_view kernels);

/// Whether any target's prelude defines `name`.
bool isReservedName(std::string_view name);

} // namespace tileroll
