#include "description/description.hpp"
#include "program/rewrite.hpp"

#include <tileroll/error.hpp>

#include <catch2/catch.hpp>
#include <fmt/format.h>

using namespace tileroll;
using Catch::Contains;
using Catch::StartsWith;

namespace {

const std::string header = "inputs:\n"
                           "  x: f32[M, N]\n"
                           "  w: f32[3, 4]\n"
                           "  p: list f32[*S]\n"
                           "  rows: list f32[R, 4]\n"
                           "  i: i64[K]\n"
                           "  lr: float\n"
                           "  step: int\n";

std::string computing(std::string_view statements, std::string_view rest = {}) {
    std::string text = header + "compute: |\n  ";
    for (const char c : statements)
        text += c == '\n' ? "\n  " : std::string(1, c);
    return fmt::format("{}\noutputs: [y]\n{}", text, rest);
}

std::string declaring(std::string_view declaration, std::string_view rest = {}) {
    return fmt::format("inputs:\n  x: {}\ncompute: y = x\noutputs: [y]\n{}", declaration, rest);
}

std::string errorOf(const std::string& yaml) {
    try {
        Program::parse(yaml, "k.yaml");
    } catch (const Error& error) {
        return error.what();
    }
    return "no error";
}

std::string repeated(std::string_view text, int count) {
    std::string all;
    for (int i = 0; i < count; ++i)
        all += text;
    return all;
}

std::vector<std::vector<Expr>> expressionsIn(const std::string& yaml) {
    const Program program = Program::parse(yaml);
    std::vector<std::vector<Expr>> all;
    for (const ir::Value& value : program.ir().values)
        all.push_back(ir::expressionsOf(value));
    return all;
}

using Row = std::pair<std::string, std::string>;

void checkErrors(const std::vector<Row>& rows, std::string (*wrap)(std::string_view, std::string_view) = nullptr) {
    for (const auto& [text, expected] : rows) {
        INFO(text.substr(0, 200));
        CHECK_THAT(errorOf(wrap ? wrap(text, {}) : text), StartsWith("k.yaml:") && Contains(expected));
    }
}

} // namespace

TEST_CASE("an error shows its place, its line and a caret") {
    CHECK(errorOf(computing("größe = x\ny = (größe +\n     sigmod(x))")) ==
          "k.yaml:12:8: unknown function 'sigmod'; did you mean 'sigmoid'?\n"
          "   12 |        sigmod(x))\n"
          "      |        ^");
    CHECK_THAT(errorOf(computing("größe = größer")), StartsWith("k.yaml:10:11: unknown name"));
    CHECK_THAT(errorOf(declaring("\"list f33[N]\"")), StartsWith("k.yaml:2:12: unknown type 'f33'"));
    CHECK_THAT(errorOf(computing("y = w + w.T")),
               StartsWith("k.yaml:10:9: cannot broadcast f32[3, 4] with f32[4, 3]: the sizes 3 and 4 differ"));
}

TEST_CASE("Python outside the subset is told what to write") {
    checkErrors({{"for t in p:\n  y = t", "written for one item"},
                 {"y = [t for t in p]", "no comprehensions"},
                 {"if step:\n  y = x", "a if c else b"},
                 {"import torch", "remove the line"},
                 {"return x", "under 'outputs'"},
                 {"x.add_(1)", "write x = x.add(...)"},
                 {"y = x[x > 0]", "where(mask, a, b)"},
                 {"y = x if x > 0 else -x", "where(c, a, b)"},
                 {"y = x > 0 and x < 1", "&, | and ~"},
                 {"y = x > 0 & x < 1", "(a < b) & (b < c)"},
                 {"y = x * self.scale", "no 'self'"},
                 {"y = x \xe2\x88\x92 1", "type it again"},
                 {"x + 1", "never used"}},
                computing);
}

TEST_CASE("mistakes in compute name their cause") {
    checkErrors({{"y = (x", "never closed"},
                 {"y = x +", "expected a value"},
                 {"y = 2x", "'2x' is not a number"},
                 {"y = x * 9223372036854775808", "more than 64 bits"},
                 {"y = x.sum(dims=0)", "did you mean 'dim'?"},
                 {"y = x.sum(2)", "expected -2 to 1"},
                 {"y = x.sum((0, -2))", "second time"},
                 {"y = x.sum(step)", "must be a constant"},
                 {"y = p.sum(0)", "cannot be named one by one"},
                 {"y = p[0]", "cannot be named one by one"},
                 {"y = p + x", "*S"},
                 {"y = cat(x)", "is not a list"},
                 {"y = unbind(rows)", "is one already"},
                 {"y = x.squeeze()", "needs 'dim'"},
                 {"y = w.reshape(5, -1)", "12 is not a multiple of 5"},
                 {"y = w.reshape(-1, -1)", "only one size can be -1"},
                 {"y = x.reshape(M / 2, -1)", "divide with //"},
                 {"y = w[3]", "index 3 is out of range"},
                 {"y = w[::0]", "step cannot be 0"},
                 {"y = w @ w", "the sizes 4 and 3 differ"},
                 {"y = x.view(f16)", "equally wide"},
                 {"y = x.to(f32, rounding='stochastic')", "narrower than f32"},
                 {"y = gelu(x, approximate='fast')", "\"none\" or \"tanh\""},
                 {"y = zeros(int(lr))", "depends on 'lr'"},
                 {"y = x if step else x.half()", "one type and shape"},
                 {"y = i.mean()", "takes floats"},
                 {"y = x & 1", "takes integers"},
                 {"a, y = w.chunk(3)", "a tuple of 3 into 2 names"},
                 {"y = lr", "tensor(x) makes one"},
                 {"z = x", "'y' is never assigned"},
                 {"y = split(x, i)", "reduced, contracted or joined"},
                 {"y = stack(split(x, i))", "joined only along itself"},
                 {"y = cat(split(x, i)[1:])", "must keep its length"},
                 {"y = cat(split(x, i) + split(x, i + 1))", "only the device knows"}},
                computing);
}

TEST_CASE("mistakes in declarations and layouts name their cause") {
    checkErrors({{"f32", "needs a shape"},
                 {"f32[N] = 1", "the end of the declaration"},
                 {"f32|float32[N]", "repeated"},
                 {"f32[N / 2]", "+ - * //"},
                 {"f32[-1]", "cannot be -1"},
                 {"f32[*A, *B]", "more than one *"},
                 {"f32[*A, A]", "both as a size and as *A"},
                 {"f32[x]", "is a tensor"},
                 {"int = 0.5", "cannot be a float"},
                 {"f32[n]\n  n: float", "must be an int"},
                 {"f32[n]\n  n: list int", "must be one too"},
                 {"f32[n]\n  for: int", "a word of Python"}},
                declaring);
    const auto withLayout = [](std::string_view tag, std::string_view) {
        return declaring("f32[N, C, H, W]", fmt::format("layouts:\n  y: {}\n", tag));
    };
    checkErrors({{"nhw", "names 3 axes"},
                 {"nhwh", "twice"},
                 {"nChw", "has no block"},
                 {"nchw16c", "must be a capital"},
                 {"nChw16", "a number and a small letter"},
                 {"nChw0c", "from 1 to"},
                 {"nChw16c4o", "no outer axis"},
                 {"nxyz", "'gnoicdhw'"},
                 {"ABCD2a2b2c2d2a2b2c2d2a", "the limit is 12"},
                 {"nhwc\n  z: nhwc", "not an input or an output"}},
                withLayout);
    checkErrors({{"inputs:\n  x: f32[n]\ncompute: x = x[1:].sum()\noutputs: [x]", "stored in place"},
                 {"inputs:\n  x: f32[n]\ncompute: y = x + item_index\noutputs: [y]", "no items to count"},
                 {"inputs:\n  x: f32[n]\noutputs: [x, x]", "repeated"}});
}

TEST_CASE("YAML that a loader would misread is refused") {
    checkErrors({{"", "a YAML map"},
                 {declaring("f32[n]", "smaple: {}"), "did you mean 'sample'?"},
                 {declaring("f32[n]", "outputs: [x]"), "'outputs' is repeated"},
                 {declaring("f32[n]", "---\nname: other"), "already ended"},
                 {"  name: a\noutputs: [y]", "already ended"},
                 {"{a: 1},", "already ended"},
                 {"name: &x [*x]", "aliases"},
                 {"name: !!python/object x", "tags"},
                 {"inputs: {x: f32[M]}", "needs quotes"},
                 {"name:\xc2\xa0k\ninputs:", "no-break space"},
                 {"```yaml\nname: k", "Markdown"},
                 {"inputs:\n\tx: f32[M]", "not tabs"},
                 {"inputs:\n  x:f32[M]", "a space after the colon"},
                 {"inputs:\n  null: f32[M]", "unless they are quoted"},
                 {header + "compute:\n  a = x\n  y = a\noutputs: [y]", "write 'compute: |'"},
                 {header + "compute: >\n  a = x\n  y = a\noutputs: [y]", "write 'compute: |'"},
                 {header, "stores nothing"},
                 {"name: gr\xf6\xdf", "0xf6 is not text"}});
    CHECK_THROWS_WITH(Program::load("no/such.yaml"), Contains("no/such.yaml: No such file"));
    CHECK_THROWS_WITH(Program::load(TILEROLL_SOURCE_DIR), Contains("Is a directory"));
}

TEST_CASE("line ends, marks, blank lines and letter case change nothing") {
    const std::string clean = "inputs:\n  x: list bf16[N]\ncompute: |\n  a = x + 1\n  y = a.to(f16)\noutputs: [y]\n";
    const auto same = GENERATE(
        "\xef\xbb\xbfinputs:\r\n  x: list bf16[N]\r\ncompute: |\r\n  a = x + 1\r\n  y = a.to(f16)\r\noutputs: [y]\r\n",
        "inputs:\r  x: list bf16[N]\rcompute: |\r  a = x + 1\r  y = a.to(f16)\routputs: [y]",
        "---\n\ninputs:\n\n  x: List BF16[ N, ]  \ncompute: |- # c\n\n  a = x + \\\n    1 # c\n\n  y = a.to(F16)\n"
        "outputs:\n- y\n...\n",
        "{inputs: {x: 'list bfloat16[N]'}, compute: 'a = x + 1; y = a.to(torch.half)', outputs: y}");
    CHECK(expressionsIn(same) == expressionsIn(clean));
    CHECK(Program::parse(clean, "some/where/step.v2.yaml").name() == "step.v2");
}

TEST_CASE("limits hold at their edge and refuse what is past it") {
    CHECK(errorOf(computing("y = " + repeated("abs(", 200) + "x" + repeated(")", 200))) == "no error");
    CHECK(errorOf(declaring("f32[A, B, C, D, E, F, G, H]")) == "no error");
    const std::string small = declaring("f32[n]", "#");
    CHECK(errorOf(small + std::string((1 << 20) - small.size(), ' ')) == "no error");
    CHECK_THAT(errorOf(small + std::string((1 << 20) - small.size() + 1, ' ')), Contains("1 MiB"));
    checkErrors({{"y = " + repeated("(", 201) + "x" + repeated(")", 201), "the limit is 200"},
                 {"y = " + repeated("-", 10'001) + "x", "more than 10000"},
                 {"y = x" + repeated(".T", 10'001), "more than 10000"},
                 {"y = x[None, None, None, None, None, None, None]", "the limit is 8"},
                 {"y = zeros(1 << 31, 1 << 31, 4)", "2^62"},
                 {"y = x.chunk(1000000000)", "4096"},
                 {"t = (1, 2)" + repeated("\nt = t + t", 60), "too long"}},
                computing);
    checkErrors({{"name: " + repeated("[", 201), "the limit is 200"}});
}

TEST_CASE("chains that use the last value twice stay linear") {
    const Program tensors = Program::parse(computing("y = x" + repeated("\ny = y * y + y", 1000)));
    CHECK(tensors.ir().values.size() == 2001);
    for (const char* step : {"\nk = k * k + k", "\nk = k + k", "\nk = (k + M) * (k + N)", "\nk = k // k - k"})
        CHECK(errorOf(computing("k = step" + repeated(step, 200) + "\ny = x + k")) == "no error");
}

TEST_CASE("a schedule is read, checked and written back") {
    const Schedule schedule =
        Program::parse(declaring("f32[n]", "schedule:\n  persistent: False\n  workgroups: 010\n  tile_order: blocked\n"
                                           "  tile: [64, 16]\n  vector: 4\n  loops: [split n 4, 'a \"b\" \\ c']\n"))
            .schedule();
    CHECK(schedule == Schedule{.persistent = false,
                               .workgroups = 10,
                               .tileOrder = TileOrder::Blocked,
                               .tile = {64, 16},
                               .vector = 4,
                               .loops = {"split n 4", "a \"b\" \\ c"}});
    CHECK(Program::parse(declaring("f32[n]", toYaml(schedule))).schedule() == schedule);
    CHECK(Program::parse(declaring("f32[n]", toYaml({}))).schedule() == Schedule{});

    Schedule set;
    set.set("tile", "64,16");
    set.set("skip", "Unroll");
    CHECK(set == Schedule{.tile = {64, 16}, .skip = {"Unroll"}});
    CHECK_THROWS_WITH(set.set("workgroup", "3"), Contains("did you mean 'workgroups'?"));
    CHECK_THROWS_WITH(set.set("workgroups", "0"), Contains("from 1 to"));
    CHECK_THROWS_WITH(set.set("workgroup_size", "48"), Contains("a power of two from 32 to 1024"));
    CHECK_THROWS_WITH(set.set("tile_order", "random"), Contains("strided, blocked or dynamic"));
    CHECK_THROWS_WITH(set.set("stream_k", ""), Contains("true or false"));
    CHECK_THROWS_AS(set.set("tile", "[64"), Error);
}

TEST_CASE("sample entries are read as what their names are") {
    auto [program, sample] = parseDescription(computing(
        "y = x", "sample:\n  M: 1e3\n  R: [1, 2]\n  S: [[3, 5], []]\n  lr: 1\n  x: {values: [[1, .nan], [-.inf]]}"));
    CHECK(sample.scalars.at("M")[1] == Scalar(std::int64_t{1000}));
    CHECK(sample.scalars.at("R")[1] == Scalar(std::int64_t{2}));
    CHECK(sample.scalars.at("lr")[0] == Scalar(1.0));
    CHECK(sample.stars.at("S")[1].empty());
    CHECK(sample.tensors.at("x").values[0].size() == 3);
    CHECK(sample.itemCount() == 2);

    sample.set(program, "S", "3,5");
    sample.set(program, "R", "4,5,6");
    CHECK(sample.stars.at("S")[2] == std::vector<std::int64_t>{3, 5});
    CHECK(sample.itemCount() == 3);
    CHECK_THROWS_WITH(sample.set(program, "M", "1,2"), Contains("the same for all items"));
    CHECK_THROWS_WITH(sample.set(program, "M", "-1"), Contains("0 or more"));
    CHECK_THROWS_WITH(sample.set(program, "step", "0.5"), Contains("a whole number"));
    CHECK_THROWS_WITH(sample.set(program, "stpe", "1"), Contains("did you mean 'step'?"));
    checkErrors({{computing("y = x", "sample: {R: [1], S: [[1], [2]]}"), "'S' gives 2 items, but 'R' gives 1"},
                 {computing("y = x", "sample: {p: {dtypes: [f16]}}"), "expected f32"},
                 {computing("y = x", "sample: {p: {min: 2, max: 1}}"), "above its max"}});
}
