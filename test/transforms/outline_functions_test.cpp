#include "lowering/recipe.hpp"
#include "support/stages.hpp"

#include <catch2/catch.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

using namespace tileroll;
using namespace tileroll::test;

namespace {

Recipe recipeOf(const Case& c, const Target& target = cpu()) {
    return generate(c.program().ir(), {target, c.options.schedule}, Coverage::Dense);
}

Sketch catOf(int pieces) {
    std::vector<std::string> inputs, names, sizes;
    for (int i = 0; i < pieces; ++i) {
        inputs.push_back(fmt::format("x{0}: f32[M{0}, 3]", i));
        names.push_back(fmt::format("x{}", i));
        sizes.push_back(fmt::format("M{}: {}", i, i % 7));
    }
    return {fmt::to_string(fmt::join(inputs, "; ")), fmt::format("y = cat([{}]) * 2", fmt::join(names, ", ")),
            fmt::to_string(fmt::join(sizes, ", "))};
}

} // namespace

TEST_CASE("outline_functions changes no access") {
    const Stages stages(catOf(10), cpu());
    REQUIRE(stages.outcome("outline_functions").applies);
    CHECK(offsetsOf(stages.after("outline_functions").stores("y")) ==
          offsetsOf(stages.before("outline_functions").stores("y")));
}

TEST_CASE("more pieces of a wide cat add no functions") {
    const Case many = catOf(40).toCase();
    CHECK(recipeOf(many).functions.size() == recipeOf(catOf(10).toCase()).functions.size());
    CHECK(many.check(cpu()).launches == 1);
    CHECK(recipeOf(many, gpu()).functions.empty());
}

TEST_CASE("products share a function only if they differ in nothing but their epilogues") {
    const auto functionsOf = [](const std::string& compute) {
        const Case c =
            Sketch{"a: f32[M, K]; b: f32[K, N]; c: f32[M, K]; d: f32[K, N]", compute, "M: 20, N: 9, K: 11"}.toCase();
        c.check(cpu());
        return recipeOf(c).functions.size();
    };
    CHECK(functionsOf("y = relu(a @ b) * (c @ d)") == 1);
    CHECK(functionsOf("y = relu(a @ b) * (relu(c) @ d)") == 2);
}
