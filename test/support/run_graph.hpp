// Runs KernelGraphs at any stage with the graph walker, and records what they do.
#pragma once

#include "interpret/watcher.hpp"
#include "io/tensor.hpp"

namespace tileroll {
class Binding;
}

namespace tileroll::test {

using interpret::Touch;

struct Record {
    std::vector<Touch> touches{};
    /// How often the kernel, as opposed to the plan, evaluated each operation, counting a workgroup as one.
    std::map<Op, std::int64_t> evaluated{};
    /// Of those, the divisions of an index by anything but a constant.
    std::int64_t divisions = 0;
    /// How often it used a value that only the host knows.
    std::int64_t hostValues = 0;
    /// By loop name.
    std::map<std::string, std::int64_t> iterations{};
    std::int64_t barriers = 0;
    std::int64_t shuffles = 0;
    /// The name of the path that ran, for each tile in turn.
    std::vector<std::string> paths{};

    std::vector<Touch> all(Touch::Kind kind, std::string_view storage) const;
    std::vector<Touch> loads(std::string_view storage) const { return all(Touch::Load, storage); }
    std::vector<Touch> stores(std::string_view storage) const { return all(Touch::Store, storage); }
};

/// Runs the launches in order on the bound tensors. Throws InternalError for an access outside its storage.
Record runGraphs(const std::vector<KernelGraph>& graphs, Binding& binding, const Arguments& arguments,
                 std::int64_t workgroups);

} // namespace tileroll::test
