// Runs a KernelGraph at any stage, with no compiler, and records what it does.
//
// Whatever dangles is a loop. Workgroups run one after another, and their work-items in lock step, so it cannot find a
// missing barrier: the emulator does that. It has no f16, no 8-bit floats and no matrix instructions, and it runs a
// vectorised loop a lane at a time.
#pragma once

#include "io/tensor.hpp"

#include <tileroll/unstable/kernel_graph.hpp>

namespace tileroll {
class Binding;
}

namespace tileroll::test {

/// One work-item's access to `lanes` neighbouring elements.
struct Touch {
    enum Kind : std::uint8_t { Load, Store, Prefetch, Atomic };

    Kind kind;
    std::string storage;
    Storage::Kind memory;
    std::size_t item;
    std::int64_t offset;
    int lanes;
    std::int64_t workgroup;
    int workitem;
    /// It had a guard or a range of lanes to check.
    bool guarded;
    bool streams;
};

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
