#include "program/rewrite.hpp"
#include "support/run.hpp"

#include <catch2/catch.hpp>
#include <fmt/format.h>

using namespace tileroll;
using namespace tileroll::test;
using Catch::Contains;
using Value = ProgramBuilder::Value;

namespace {

Program programOf(std::string_view inputs, std::string_view statements, std::string_view outputs) {
    return Program::parse(fmt::format("inputs: {{{}}}\ncompute: |\n  {}\noutputs: [{}]", inputs, statements, outputs));
}

Case caseOf(const Program& program) {
    return Case(Description{program, {}});
}

Tensor matrix(DataType type = DataType::F32) {
    return tensorOf(type, {2, 3}, {0, 1, 2, 3, 4, 5});
}

std::vector<std::string> buffersOf(const Program& program) {
    std::vector<std::string> names;
    for (const Buffer& buffer : program.ir().buffers)
        names.push_back(buffer.name);
    return names;
}

using Names = std::vector<std::string>;

} // namespace

TEST_CASE("a program built in code is the one that its description gives") {
    const ProgramBuilder b("head", {{"pred", "list f64[N, 255, H, W]"}, {"stride", "list int"}});
    Value rows = b["pred"].call("permute", {0, 2, 3, 1}).call("reshape", {b["N"], -1, 85});
    const Value firstTwo = Value::slice({}, 2);
    rows = rows.with({Value::ellipsis(), firstTwo}, rows[{Value::ellipsis(), firstTwo}].call("sigmoid"));
    const Value preds = b.call("cat", {rows}, {{"dim", 1}});
    const Value strides = b.call("cat", {b["tensor(stride)"].call("expand", {rows.attribute("shape")[1]})});

    const Program built = b.build({{"preds", preds}, {"strides", strides}}, {.workgroups = 3});
    const Program read = Case::example("yolo_head.yaml").program();
    CHECK(built.name() == "head");
    CHECK(built.schedule().workgroups == 3);
    CHECK(buffersOf(built) == buffersOf(read));
    CHECK(std::ranges::equal(built.ir().values, read.ir().values, {}, ir::expressionsOf, ir::expressionsOf));
    CHECK(buffersOf(b.build({{"strides", strides}})) == Names{"pred", "strides"});
}

TEST_CASE("values take operators, constants, types, layouts and in-place outputs") {
    const ProgramBuilder b("k", {{"x", "f32[M, N]"}, {"a", "float = 2"}}, {{"t", "ba"}});
    const Value x = b["x"];
    const Value y = b.call("where", {(x > 1) & (x != 4), -x * b["a"], Value(1) / 2});
    const Outcome result =
        caseOf(b.build({{"x", y}, {"t", x.call("to", {DataType::I8})}})).input("x", matrix()).reference();
    CHECK(result.values("x") == Values{0.5, 0.5, -4, -6, 0.5, -10});
    CHECK(result.values("t") == Values{0, 3, 1, 4, 2, 5});
}

TEST_CASE("the builder refuses mistakes at once") {
    const ProgramBuilder b("k", {{"x", "f32[2, 3]"}}), other("o", {{"x", "f32[2, 3]"}});
    CHECK_THROWS_WITH(ProgramBuilder("k", {{"x", "f33[N]"}}), Contains("unknown type 'f33'"));
    CHECK_THROWS_WITH(b["x"] + b["x.T"], Contains("cannot broadcast"));
    CHECK_THROWS_WITH(b["x"] + other["x"], Contains("another"));
    CHECK_THROWS_WITH(b.build({{"y", other["x"]}}), Contains("another"));
    CHECK_THROWS_WITH(b["xx"], Contains("did you mean 'x'?"));
    CHECK_THROWS_WITH(Value(3).call("arange"), Contains("ProgramBuilder::call"));
    CHECK_THROWS_WITH(b.build({}), Contains("needs an output"));
}

TEST_CASE("fix makes a size or a scalar a constant") {
    const Program general = programOf("x: 'list f32[M, N]', k: int, a: float", "y = cat(x.reshape(k, -1) * a, 1)", "y");
    const Program fixed = fix(fix(fix(general, "N", 3), "k", 3), "a", 2);
    CHECK(fixed.ir().scalars.empty());
    CHECK(fixed.ir().requirements.empty());
    CHECK(general.ir().scalars.size() == 2);
    CHECK(caseOf(fix(fixed, "M", 2)).input("x", matrix()).input("x", matrix()).reference().values("y") ==
          Values{0, 2, 0, 2, 4, 6, 4, 6, 8, 10, 8, 10});
    CHECK_THROWS_AS(caseOf(fix(fixed, "M", 1)).input("x", matrix()).reference(), Error);

    CHECK_THROWS_WITH(fix(fix(fix(general, "N", 3), "k", 2), "M", 1), Contains("3 is not a multiple of 2"));
    CHECK_THROWS_WITH(fix(general, "N", -1), Contains("cannot be -1"));
    CHECK_THROWS_WITH(fix(general, "k", 0.5), Contains("an integer"));
    CHECK_THROWS_WITH(fix(general, "n", 1), Contains("did you mean 'N'?"));
    CHECK_THROWS_WITH(fix(programOf("x: 'f32[*S]'", "y = x", "y"), "S", 4), Contains("any number of axes"));
}

TEST_CASE("fix takes the values that a launch takes") {
    const Program general = programOf("k: int, on: bool", "y = tensor([k, on])", "y");
    CHECK(caseOf(fix(fix(general, "k", 2.0), "on", 1)).reference().values("y") == Values{2, 1});
    CHECK(caseOf(fix(fix(general, "k", true), "on", 0.0)).reference().values("y") == Values{1, 0});
    CHECK_THROWS_WITH(fix(general, "k", 1e19), Contains("an integer"));
    CHECK_THROWS_WITH(fix(general, "on", 2), Contains("true or false"));
}

TEST_CASE("fuse feeds an output to an input, rounded as if it had been stored") {
    const Program first = programOf("x: 'bf16[M, N]'", "y = (x + 256).T; kept = -x", "y, kept");
    const Program second =
        programOf("u: 'f32|bf16[*S]', v: 'f32[*S]'", "z = u - 256 + v; own = v.to(u.dtype)", "z, own");
    const Program fused = fuse(first, second, {{"u", "y"}});
    CHECK(buffersOf(fused) == Names{"x", "v", "kept", "z", "own"});
    Case c = caseOf(fused);
    c.input("x", matrix(DataType::BF16)).input("v", tensorOf(DataType::F32, {3, 2}, {0, 0, 0, 0, 0, 10}));
    const Outcome result = c.reference();
    CHECK(result.values("z") == Values{0, 4, 0, 4, 2, 14});
    CHECK(result.tensor("z").shape == Shape{3, 2});
    CHECK(result.tensor("own").type == DataType::BF16);
}

TEST_CASE("fuse shares inputs by name, in order, and keeps other symbols apart") {
    const Program first = programOf("g: 'list f32[*S]', a: float", "g = g * a; n = stack(g.sum())", "g, n");
    const Program second = programOf("g: 'list f32[M, 3]', t: 'f32[L]', w: 'f32[M]'", "g = g + t.sum()", "g");
    CHECK_THROWS_WITH(fuse(first, second, {{"t", "n"}}), Contains("cannot take 'g'"));

    const Program third =
        programOf("g: 'list f32[*T]', t: 'f32[L]', w: 'f32[S]', a: float", "g = g + t.sum() * a + S", "g");
    Case c = caseOf(fuse(first, third, {{"t", "n"}}));
    c.input("g", tensorOf(DataType::F32, {2}, {1, 2})).input("g", tensorOf(DataType::F32, {}, {3}));
    c.input("w", tensorOf(DataType::F32, {1}, {0})).scalar("a", 2.0);
    CHECK(c.reference().values("g", 0) == Values{27, 29});
    CHECK(c.reference().values("g", 1) == Values{31});
}

TEST_CASE("fuse solves sizes, and requires what it cannot prove") {
    const Program first = programOf("x: 'f32[M, N]'", "y = x.flatten()", "y");
    const auto fused = [&](std::string_view declaration) {
        const Program second = programOf(fmt::format("h: '{}'", declaration), "z = h[:D]", "z");
        return caseOf(fuse(first, second, {{"h", "y"}})).input("x", matrix()).reference().values("z");
    };
    CHECK(fused("f32[2 * D]") == Values{0, 1, 2});
    CHECK_THROWS_WITH(fused("f32[4 * D]"), Contains("4 and 6 differ"));
    CHECK_THROWS_WITH(fused("f16[D]"), Contains("cannot take 'y'"));
    CHECK_THROWS_WITH(fused("list f32[D]"), Contains("cannot take 'y'"));
    CHECK_THROWS_WITH(fuse(first, first, {}), Contains("'y' names different things"));
    CHECK_THROWS_WITH(fuse(first, first, {{"x", "z"}}), Contains("no output 'z'"));
}

TEST_CASE("fuse keeps the device splits of both programs apart") {
    const auto scaling = [](const char* from, const char* sizes, const char* to) {
        return programOf(fmt::format("{}: 'f32[T]'", from),
                         fmt::format("{} = cat(split({}, tensor({})) * (item_index + 1))", to, from, sizes), to);
    };
    Case c = caseOf(fuse(scaling("x", "[1, 2]", "y"), scaling("u", "[2, 1]", "z"), {{"u", "y"}}));
    CHECK(c.input("x", tensorOf(DataType::F32, {4}, {1, 1, 1, 1})).reference().values("z") == Values{1, 2, 4, 0});
}

TEST_CASE("a fused and fixed program is one launch") {
    const ProgramBuilder b("rms_norm", {{"x", "bf16[*B, D]"}, {"weight", "bf16[D]"}, {"eps", "float = 1e-6"}});
    const Value x = b["x"], meanSquare = (x * x).call("mean", {-1}, {{"keepdim", true}});
    const Program norm = b.build({{"y", x * (meanSquare + b["eps"]).call("rsqrt") * b["weight"]}});
    const Program quantize = programOf("activations: 'bf16[*S]'", "q = (activations * 64).to(f8e4m3)", "q");

    Case c = caseOf(fix(fuse(norm, quantize, {{"activations", "y"}}), "D", 20));
    c.input("x", randomTensor(DataType::BF16, {2, 3, 20})).input("weight", randomTensor(DataType::BF16, {20}));
    const Outcome outcome = c.check(cpu());
    CHECK(outcome.launches == 1);
    CHECK(outcome.tensor("q").shape == Shape{2, 3, 20});
}
