#include "support/small_caches.hpp"

#include <tileroll/unstable/transform.hpp>

namespace tileroll::test {
namespace {

class ShrinkCaches : public Transform {
public:
    std::string name() const override { return "shrink_caches"; }
    Outcome stage(const KernelGraph& graph) override { return {graph.machine.prefetches(), ""}; }
    void commit(KernelGraph& graph) override {
        Machine& machine = graph.machine;
        machine.unaidedBytes = machine.ownCacheBytes = machine.cacheBytes = machine.streamingBytes = 1;
        machine.costs.prefetchBytes = machine.costs.scatteredPrefetchBytes = 2 * machine.cacheLineBytes;
    }
};

} // namespace

CompileOptions withSmallCaches(CompileOptions options) {
    options.transforms.emplace_back("fuse_multiply_adds", std::make_shared<ShrinkCaches>());
    return options;
}

} // namespace tileroll::test
