#include "support/stages.hpp"

#include <catch2/catch.hpp>

#include <algorithm>

using namespace tileroll;
using namespace tileroll::test;

namespace {

const Sketch transposition{"x: f32[M, N]", "y = x.T", "M: 33, N: 35"};

/// The share of accesses that go to the element after the last one's.
double contiguity(const std::vector<Touch>& touches) {
    const Integers offsets = offsetsOf(touches);
    double next = 0;
    for (std::size_t i = 1; i < offsets.size(); ++i)
        next += offsets[i] == offsets[i - 1] + 1;
    return next / double(offsets.size());
}

class RemoveBarrier : public SiteTransform<OperationId> {
public:
    explicit RemoveBarrier(std::size_t which)
        : SiteTransform("remove_barrier", Need::Required, "barriers"), which_(which) {}

private:
    std::vector<OperationId> find(const KernelGraph& graph) const override {
        std::vector<OperationId> found;
        for (const Path& path : graph.paths)
            if (path.transposes)
                found.push_back(graph.control.all<op::Barrier>(path.root).at(which_));
        return found;
    }
    void change(KernelGraph& graph, const OperationId& barrier) const override { graph.control.replace(barrier, {}); }

    std::size_t which_;
};

} // namespace

TEST_CASE("stage_through_shared makes both sides of a transposition contiguous") {
    const Stages stages(transposition, gpu(), {{"tile", "[16, 16]"}});
    CHECK(contiguity(stages.before("stage_through_shared").loads("x")) < 0.1);
    const Record after = stages.after("stage_through_shared");
    CHECK(contiguity(after.loads("x")) > 0.8);
    CHECK(contiguity(after.stores("y")) > 0.8);
    CHECK(coverOnce(after.loads("x"), {33 * 35}));
}

TEST_CASE("stage_through_shared writes a wave's column to different banks") {
    const Record run = Stages({"x: f32[M, N]", "y = x.T", "M: 33, N: 33"}, gpu(), {{"tile", "[32, 32]"}}).finished();
    Integers banks = offsetsOf(run.stores("staging"));
    banks.resize(32);
    for (std::int64_t& bank : banks)
        bank %= 32;
    CHECK(std::ranges::is_permutation(banks, upTo(32)));
}

TEST_CASE("the emulator catches either barrier removed from the transposition") {
    Case c = transposition.toCase();
    c.schedule("tile", "[16, 16]").schedule("workgroups", "2");
    c.check(emulate());
    c.options.transforms.emplace_back("stage_through_shared", std::make_shared<RemoveBarrier>(GENERATE(0, 1)));
    CHECK_THROWS_WITH(c.run(emulate()), Catch::Contains("with no barrier since"));
}

TEST_CASE("stage_through_shared stores a tile of whole odd rows as vectors, where the tensor is aligned") {
    const Stages stages({"x: f32[9, N]", "y = x.T", "N: 64"}, gpu());
    CHECK(widest(stages.finished().stores("y")) == 4);
}

TEST_CASE("on the CPU, stage_through_shared writes an output that is not transposed along its rows") {
    const Case c("inputs: {x: 'bf16[M, N]'}\ncompute: |\n  y = (x * 3).to(u8)\n  t = y.T\noutputs: [y, t]\n"
                 "sample: {M: 37, N: 30}\nschedule: {tile: [32, 32], vector: 8}\n");
    const Record record = Stages(c, cpu()).finished();
    CHECK(coverOnce(record.loads("x"), {37 * 30}));
    CHECK(coverOnce(record.stores("t"), {37 * 30}));
    CHECK(offsetsOf(record.stores("y")) == upTo(std::int64_t{37} * 30));
    c.check(cpu());
}
