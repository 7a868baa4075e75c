// A kernel compiles the paths that its plans need, and launches that are alike share their code.
#include "codegen/kernel_pattern.hpp"
#include "explain/slow_paths.hpp"
#include "lowering/lower.hpp"
#include "runtime/needs.hpp"
#include "runtime/views.hpp"

#include <catch2/catch.hpp>

#include <numeric>

using namespace tileroll;
using namespace tileroll::test;
using Names = std::vector<std::string>;

namespace {

const Program& doubling() {
    static const Program program = programOf(R"(x: "list f32|f64[m, n]")", "y = (2 * x).to(x.dtype)");
    return program;
}

/// Of 2 by 3 elements.
struct Item {
    std::vector<std::int64_t> strides{};
    DataType type = DataType::F32;
};
const Item rowMajor{}, wide{{}, DataType::F64}, padded{{4, 1}}, transposed{{1, 2}}, strided{{6, 2}};

Names pathsFor(const std::vector<Item>& items, const Target& target = {}) {
    Arguments arguments;
    std::int64_t place = 0;
    for (const Item& item : items) {
        arguments.tensors["x"].push_back(viewAt(apart(place++), {2, 3}, item.strides, item.type));
        arguments.tensors["y"].push_back(viewAt(apart(place++), {2, 3}, {}, item.type));
    }
    const ir::Program& program = doubling().ir();
    const Signature signature(program);
    Binding binding(signature, arguments, Binding::Everything);
    const Coverage coverage = Needs(doubling(), target, {}).of(binding);
    Names names;
    lower(program, {target}, coverage, 0, [&](const std::string& step, const auto& graphs, const auto&) {
        for (const Path& path : graphs.at(0).paths)
            if (step == "lower")
                names.push_back(path.name);
    });
    return names;
}

/// Runs it on items that lie in 0, 1, 2, ...
void checkDoubles(const Kernel& kernel, const std::vector<Item>& items) {
    std::vector<float> narrow(12), narrowResults(6 * items.size());
    std::vector<double> broad(12), broadResults(6 * items.size());
    std::iota(narrow.begin(), narrow.end(), 0.0f);
    std::iota(broad.begin(), broad.end(), 0.0);
    Arguments arguments;
    for (std::size_t i = 0; i < items.size(); ++i) {
        const auto& [strides, type] = items[i];
        const bool isWide = type == DataType::F64;
        arguments.tensors["x"].push_back({isWide ? (void*)broad.data() : narrow.data(), type, {2, 3}, strides});
        arguments.tensors["y"].push_back({isWide ? (void*)&broadResults[6 * i] : &narrowResults[6 * i], type, {2, 3}});
    }
    kernel.plan(arguments).launch();
    for (std::size_t at = 0; at < narrowResults.size(); ++at) {
        const auto& [strides, type] = items[at / 6];
        const std::size_t source = strides.empty() ? at % 6 : at % 6 / 3 * strides[0] + at % 3 * strides[1];
        CHECK((type == DataType::F64 ? broadResults[at] : narrowResults[at]) == 2.0 * source);
    }
}

} // namespace

TEST_CASE("a binary has only the paths that the items take") {
    CHECK(pathsFor({transposed}) == Names{"columns"});
    CHECK(pathsFor({wide, wide}) == Names{"vector"});
    CHECK(pathsFor({{{4, 1}, DataType::F64}}) == Names{"rows"});
    CHECK(pathsFor({rowMajor, wide}) == Names{"vector", "typed"});
    CHECK(pathsFor({strided, padded, rowMajor}) == Names{"vector", "rows", "strided"});
    CHECK(pathsFor({padded}, {Target::Kind::Emulate, "sm_90"}) == Names{"rows", "strided"});
}

TEST_CASE("items with steps in their rows, or of a second type, are named as slow") {
    HostArguments inputs;
    for (const Item& item : {rowMajor, Item{{100, 2}}, Item{{50, 1}}, Item{{1, 40}}, wide}) {
        Tensor tensor = Tensor::allocate(item.type, {40, 100});
        tensor.shape = {40, 40};
        tensor.strides = item.strides;
        inputs.add("x", tensor);
    }
    const std::vector<SlowPath> slow = slowPathsOf(doubling(), {}, inputs);
    REQUIRE(slow.size() == 2);
    CHECK(slow[0].items == std::vector<std::int64_t>{4});
    CHECK_THAT(slow[0].reason, Catch::StartsWith("'x' is f64"));
    CHECK(slow[1].items == std::vector<std::int64_t>{1});
    CHECK_THAT(slow[1].reason, Catch::Contains("strides [100, 2]"));
    CHECK_THAT(slow[1].remedy, Catch::StartsWith("make 'x' contiguous"));
}

TEST_CASE("each new kind of item costs one binary, unless an earlier one has its path") {
    Names reasons;
    const auto watch = [&](const CompileProgress& progress) {
        if (progress.done)
            reasons.push_back(progress.reason);
    };
    const Target target = GENERATE(Target{}, Target{Target::Kind::Emulate, "gfx90a"});
    const Kernel kernel(doubling(), {.target = target, .lazy = true, .watch = watch});
    CHECK(reasons.empty());
    const std::vector<std::vector<Item>> calls{{wide},           {padded, transposed}, {transposed},
                                               {wide, rowMajor}, {rowMajor},           {wide, wide}};
    for (const std::vector<Item>& items : calls)
        checkDoubles(kernel, items);
    CHECK(reasons == Names{"item 0 of 'x' is f64", "item 0 of 'x' is not row-major", "item 0 of 'x' is f64"});
}

TEST_CASE("a watcher can give up a compile, and the next plan starts it again") {
    bool givesUp = true;
    const auto watch = [&](const CompileProgress&) {
        if (std::exchange(givesUp, false))
            throw std::domain_error("enough");
    };
    const Kernel kernel(doubling(), {.lazy = true, .watch = watch});
    CHECK_THROWS_AS(checkDoubles(kernel, {wide}), std::domain_error);
    checkDoubles(kernel, {wide});
}

TEST_CASE("kernels have the same pattern only if they differ in nothing but their own names") {
    const std::string pattern = patternOf("const f32 a = load(arguments.x_data) * 1.5f; // a\nstore(y, a.low);");
    CHECK(pattern == patternOf("const f32 b2 = load(arguments.w) * 1.5f; // other\nstore(z, b2.low);"));
    for (const char* other : {"const f64 a = load(arguments.x_data) * 1.5f;\nstore(y, a.low);",
                              "const f32 a = exp(arguments.x_data) * 1.5f;\nstore(y, a.low);",
                              "const f32 a = load(arguments.x_data) * 1.25f;\nstore(y, a.low);",
                              "const f32 a = load(arguments.x_data) * 1.5f;\nstore(y, y.low);",
                              "const f32 a = load(arguments.x_data) * 1.5f;\nstore(y, a.high);"})
        CHECK(pattern != patternOf(other));
}

TEST_CASE("more steps of an iteration add launches and no kernels") {
    const Target target = GENERATE(Target{}, Target{Target::Kind::Emulate, "sm_90"});
    const auto recipeOf = [&](int steps) {
        std::string compute = "y = g";
        for (int step = 0; step < steps; ++step)
            compute += "\n  a = y @ y.T\n  y = (-4.7 * a + 2.0 * a @ a) @ y";
        return generate(programOf(R"(g: "list f32[M, N]")", compute).ir(), {target}, Coverage::Dense);
    };
    const Recipe few = recipeOf(2), many = recipeOf(5);
    CHECK(many.launches.size() == 15);
    CHECK(many.kernels.size() == few.kernels.size());
}
