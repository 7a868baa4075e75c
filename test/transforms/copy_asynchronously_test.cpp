#include "support/products.hpp"
#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("copy_asynchronously fills one buffer while the other is multiplied, and changes no bit") {
    Case c = productOf("bf16[M, K]", "bf16[K, N]", "a @ b", "M: [140, 3], N: [72, 8], K: [200, 8]");
    c.schedule("workgroups", "1");
    const std::string text = kernelText(c, emulate("sm_90"));
    CHECK(text.find("copy_async(", text.find("await_copies();", text.find("copy_async("))) < text.find("mma_16x8x16("));
    CHECK_THAT(text, Catch::Contains("DYNAMIC_SHARED("));
    const test::Outcome with = c.check(emulate("sm_90"));
    c.schedule("skip", "[copy_asynchronously]");
    CHECK_THAT(kernelText(c, emulate("sm_90")), !Catch::Contains("copy_async("));
    CHECK(c.run(emulate("sm_90")).values("c") == with.values("c"));
}

TEST_CASE("copy_asynchronously leaves a factor that is computed") {
    const Case c = productOf("bf16[M, K]", "bf16[K, N]", "(a + 1) @ (b * 2)", "M: [9], N: [8], K: [16]");
    CHECK_THAT(kernelText(c, emulate("sm_90")), !Catch::Contains("copy_async("));
}
