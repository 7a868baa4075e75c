#include "support/products.hpp"
#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

namespace {

/// On a processor without the instruction, the prelude's portable form of it runs.
class AssumeBf16Dot : public Transform {
public:
    std::string name() const override { return "assume_bf16_dot"; }
    tileroll::Outcome stage(const KernelGraph& /*graph*/) override { return {true}; }
    void commit(KernelGraph& graph) override { graph.machine.hasBf16Dot = true; }
};

} // namespace

TEST_CASE("expand_dots leaves no Dot, and reads the staged tiles") {
    const Stages stages({"a: f32[M, K]; b: f32[K, N]", "y = a @ b", "M: 30, N: 21, K: 9"}, GENERATE(cpu(), gpu()));
    CHECK(stages.graphBefore("expand_dots").control.all<op::Dot>().size() > 0);
    CHECK(stages.graphAfter("expand_dots").control.all<op::Dot>().empty());
    const Record record = stages.after("expand_dots");
    CHECK(coverOnce(record.loads("b"), {9 * 21}));
    CHECK_FALSE(record.loads("right").empty());
}

TEST_CASE("expand_dots multiplies pairs along the depth, however the factors lie") {
    const auto [type, a, b, expression] = GENERATE(table<std::string, std::string, std::string, std::string>(
        {{"bf16", "[M, K]", "[K, N]", "a @ b"},
         {"bf16", "[K, M]", "[N, K]", "a.T @ (b * 3).T"},
         {"bf16", "[M, K]", "[N, K]", "softmax(a @ b.T, -1) @ b"},
         {"i8", "[M, K]", "[N, K]", "a @ b.T"},
         {"u8", "[K, M]", "[K, N]", "a.T @ b"}}));
    CAPTURE(type, expression);
    Case c = productOf(type + a, type + b, expression, "M: [1, 3, 50], N: [70, 5, 41], K: [131, 1, 600]");
    c.options.transforms.emplace_back("fuse_multiply_adds", std::make_shared<AssumeBf16Dot>());
    c.check(cpu());
}
