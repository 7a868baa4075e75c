#include "support/products.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("prefetch_factors loads between a block's barriers and its multiplication, and changes no bit") {
    const auto loadsWhileMultiplying = [](const Case& c) {
        const std::string text = kernelText(c, emulate("sm_90"));
        return text.find("(a_data", text.find("barrier();")) < text.find("mma_16x8x16(");
    };
    Case c = productOf("f16[M, K]", "f16[K, N]", "(a * 2) @ b", "M: [9, 3, 4], N: [8, 8, 5], K: [136, 0, 65]");
    CHECK(loadsWhileMultiplying(c));
    const test::Outcome with = c.check(emulate("sm_90"));

    c.schedule("skip", "[prefetch_factors]");
    CHECK_FALSE(loadsWhileMultiplying(c));
    const test::Outcome without = c.run(emulate("sm_90"));
    for (const std::size_t item : {0, 1, 2})
        CHECK(with.values("c", item) == without.values("c", item));
}
