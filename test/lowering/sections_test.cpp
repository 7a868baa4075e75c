#include "reference/reference.hpp"
#include "sections/section.hpp"
#include "support/random_program.hpp"
#include "support/run.hpp"
#include "support/run_launches.hpp"
#include "workload/workload.hpp"

#include <catch2/catch.hpp>

#include <algorithm>
#include <cstring>
#include <fmt/format.h>

namespace tileroll::test {
namespace {

using Kind = Section::Kind;
constexpr std::int64_t usualRow = 65536;

HostArguments inputsIn(const ir::Program& program, HostArguments arguments) {
    for (const Buffer& buffer : program.buffers)
        if (buffer.role == Buffer::Role::Output)
            arguments.tensors.erase(buffer.name);
    return arguments;
}

/// Runs the program's launches on copies of what they write, checks the results, and returns how many ran.
int checkLaunches(const ir::Program& program, const HostArguments& given, std::int64_t longestRow = usualRow) {
    const HostArguments inputs = inputsIn(program, given);
    HostArguments arguments = snapshotOf(program, inputs);
    const HostArguments outputs = reference::run(program, inputs);
    for (const Buffer& buffer : program.buffers) {
        if (buffer.role != Buffer::Role::Output)
            continue;
        for (const TensorView& item : arguments.tensors[buffer.name] = outputs.tensors.at(buffer.name))
            std::memset(item.data, 0x5B, byteCount(item));
    }
    const Launches launches = cutIntoLaunches(program, longestRow);
    INFO(toString(launches));
    int count = 0;
    CHECK_NOTHROW(count = runLaunches(program, launches, arguments, longestRow));
    CHECK(reference::check(program, inputs, arguments).faults == std::vector<std::string>{});
    return count;
}

int checkLaunches(const Case& c, std::int64_t longestRow = usualRow) {
    return checkLaunches(c.program().ir(), c.inputs(), longestRow);
}

Case caseOf(const std::string& inputs, const std::string& compute, const std::string& outputs,
            const std::string& sample) {
    std::string indented;
    for (const char letter : compute)
        indented += letter == ';' ? "\n " : std::string(1, letter);
    std::string declared;
    for (const char letter : inputs)
        declared += letter == ';' ? "\n " : std::string(1, letter);
    return Case(fmt::format("inputs:\n  {}\ncompute: |\n  {}\noutputs: [{}]\nsample: {{{}}}\n", declared, indented,
                            outputs, sample));
}

Launches launchesOf(const Case& c) {
    return cutIntoLaunches(c.program().ir());
}

std::size_t temporariesOf(const Launches& launches) {
    return std::ranges::count_if(launches.buffers, &Buffer::isTemporary);
}

bool isAffine(const Section& section) {
    bool affine = true;
    const auto visit = [&](const Access& access) {
        for (const Expr& position : access.index)
            walk(position, [&](const Expr& e) {
                affine = affine && !(e.time() == Time::Kernel && (e.op() == Op::FloorDiv || e.op() == Op::Mod));
                return true;
            });
    };
    for (const Pass& pass : section.passes) {
        for (const Read& read : pass.reads)
            visit(read.access);
        for (const Write& write : pass.writes)
            visit(write.access);
    }
    return affine;
}

/// The only section of the example's first launch.
Section sectionOf(const std::string& example) {
    const Launches launches = launchesOf(Case::example(example));
    REQUIRE(launches.launches[0].sections.size() == 1);
    return launches.launches[0].sections[0];
}

/// An example on sizes that an interpreter gets through quickly.
Case smallExample(const std::string& path) {
    static const std::map<std::string, std::map<std::string, std::string>> sizes = {
        {"adamw.yaml", {{"S", "[[4, 3, 2], [0], [], [17]]"}}},
        {"head_batched.yaml", {{"H", "[3, 1, 0, 2]"}, {"W", "[2, 1, 5, 4]"}}},
        {"language/fsdp_pack.yaml", {{"S", "[[7, 3], [16], [5], [], [0]]"}}},
        {"language/in_place_hazards.yaml", {{"n", "[71, 2, 1, 0]"}, {"M", "9"}}},
        {"language/qkv_rope.yaml", {{"T", "3"}}},
        {"language/space_to_depth.yaml", {{"H", "[4, 5, 3]"}, {"W", "[3, 7, 1]"}}},
        {"language/yolo_decode.yaml", {{"K", "7"}, {"H", "[4, 2, 1]"}, {"W", "[3, 6, 3]"}}},
        {"layouts/conv_weights.yaml",
         {{"O", "[17, 1, 16, 4]"}, {"I", "[3, 16, 17, 1]"}, {"H", "[2, 3, 1, 1]"}, {"W", "1"}}},
        {"layouts/six_axes.yaml", {{"A", "2"}, {"D", "2"}, {"G", "6"}}},
        {"layouts/to_blocked.yaml", {{"H", "[2, 3, 1]"}, {"W", "[3, 2, 1]"}}},
        {"layouts/to_nhwc.yaml", {{"H", "[2, 3, 1]"}, {"W", "[3, 2, 1]"}}},
        {"matmul/experts.yaml", {{"K", "4"}, {"N", "3"}}},
        {"matmul/grouped.yaml", {{"M", "[0, 7, 5, 4, 1, 3]"}, {"K", "[8, 9, 4, 0, 20, 1]"}}},
        {"matmul/int8_batched.yaml", {{"K", "20"}, {"N", "5"}}},
        {"matmul/linear_gelu.yaml", {{"M", "13"}, {"N", "7"}, {"K", "10"}}},
        {"ragged_axpy.yaml", {{"n", "[0, 1, 3, 4, 5, 0, 0, 25, 26, 27, 10, 40, 6, 0]"}}},
        {"reductions/block_quantize.yaml", {{"A", "[1, 0]"}, {"B", "[2, 1]"}}},
        {"reductions/classifier.yaml", {{"V", "53"}}},
        {"reductions/clip_grad_norm.yaml", {{"S", "[[0], [30, 7], [64], [], [0]]"}}},
        {"reductions/columns.yaml", {{"N", "[20, 3]"}, {"C", "[5, 30]"}}},
        {"reductions/fp8_cast_transpose.yaml", {{"M", "[12, 7, 1]"}, {"N", "[6, 13, 5]"}}},
        {"reductions/rms_norm.yaml", {{"D", "41"}}},
        {"reductions/softmax_list.yaml", {{"n", "[1, 33, 8, 701, 0]"}}},
        {"transpose_list.yaml", {{"M", "[1, 33, 4, 0, 3, 7]"}, {"N", "[1, 31, 4, 9, 25, 11]"}}},
        {"yolo_head.yaml", {{"H", "[1, 2, 4]"}, {"W", "[3, 2, 3]"}}},
    };
    Case c = Case::example(path);
    if (const auto found = sizes.find(path); found != sizes.end())
        for (const auto& [name, value] : found->second)
            c.set(name, value);
    return c;
}

} // namespace

TEST_CASE("the examples' launches compute what the reference does, and are few") {
    const std::map<std::string, int> severalLaunches = {{"language/in_place_hazards.yaml", 2},
                                                        {"clip_and_step.yaml", 3},
                                                        {"matmul/experts.yaml", 2},
                                                        {"models/routing.yaml", 6},
                                                        {"models/state_space.yaml", 3},
                                                        {"reductions/classifier.yaml", 2},
                                                        {"reductions/clip_grad_norm.yaml", 3},
                                                        {"reductions/unscale.yaml", 2}};
    for (const std::string& path : examples()) {
        INFO(path);
        const int launches = checkLaunches(smallExample(path));
        if (const auto found = severalLaunches.find(path); found != severalLaunches.end())
            CHECK(launches == found->second);
        else
            CHECK(launches == 1);
    }
}

TEST_CASE("rows share a launch with their reductions only while they are short") {
    const std::map<std::string, int> whenLong = {
        {"softmax_list", 2}, {"rms_norm", 2}, {"columns", 1}, {"block_quantize", 2}, {"fp8_cast_transpose", 1}};
    for (const auto& [name, launches] : whenLong) {
        INFO(name);
        const Case c = smallExample("reductions/" + name + ".yaml");
        CHECK(checkLaunches(c) == 1);
        CHECK(checkLaunches(c, 16) == launches);
    }
    CHECK(launchesOf(Case::example("reductions/block_quantize.yaml")).launches.size() == 1);
}

TEST_CASE("reshapes and blocked layouts leave no division") {
    for (const char* path : {"yolo_head.yaml", "head_batched.yaml", "language/yolo_decode.yaml",
                             "language/qkv_rope.yaml", "language/fsdp_pack.yaml", "layouts/between_blocked.yaml",
                             "layouts/conv_weights.yaml", "layouts/quantize.yaml", "reductions/block_quantize.yaml"}) {
        const Launches launches = launchesOf(Case::example(path));
        INFO(path << '\n' << toString(launches));
        CHECK(temporariesOf(launches) == 0);
        CHECK(std::ranges::all_of(launches.launches.at(0).sections, isAffine));
    }
}

TEST_CASE("stores share their reads") {
    const Section adamw = sectionOf("adamw.yaml");
    CHECK(adamw.passes.at(0).reads.size() == 4);
    CHECK(adamw.passes.at(0).writes.size() == 3);

    const Launches fp8 = launchesOf(Case::example("reductions/fp8_cast_transpose.yaml"));
    REQUIRE(fp8.launches.at(0).sections.size() == 2);
    CHECK(fp8.launches[0].sections[1].passes.at(0).reads.size() == 2);
    CHECK(fp8.launches[0].sections[1].passes.at(0).writes.size() == 2);

    const Section norm = sectionOf("reductions/rms_norm.yaml");
    CHECK(norm.kind == Kind::Rows);
    CHECK(norm.passes.at(1).writes.size() == 2);

    const Section product = sectionOf("matmul/int8_batched.yaml");
    CHECK(product.kind == Kind::Product);
    CHECK(product.passes.at(0).reductions.at(0).left.type() == Type(DataType::I8));
    CHECK(product.passes.at(1).writes.size() == 2);

    const Case blocks = caseOf("x: f32[6 * n]", "y = x * 2; z = y.reshape(n, 6).T", "y, z", "n: 5");
    CHECK(checkLaunches(blocks) == 1);
    CHECK(launchesOf(blocks).launches[0].sections.size() == 1);
}

TEST_CASE("equal halves are written apart, and unequal pieces are read on a condition") {
    const Case halves =
        caseOf("x: f32[n, 64]", "a, b = x.chunk(2, dim=1); x = cat([a - b, a + b], dim=1)", "x", "n: 3");
    CHECK(checkLaunches(halves) == 1);
    const Pass pass = launchesOf(halves).launches[0].sections.at(0).passes.at(0);
    CHECK(pass.reads.size() == 2);
    CHECK(pass.writes.size() == 2);

    const Case pieces = caseOf("x: f32[n]; y: f32[n]", "z = cat([x[:3], y[3:]])", "z", "n: 9");
    CHECK(checkLaunches(pieces) == 1);
    const Launches launches = launchesOf(pieces);
    for (const Read& read : launches.launches[0].sections.at(0).passes.at(0).reads)
        CHECK_FALSE(read.access.condition.isTrue());
}

TEST_CASE("an input is copied only if writing it in place would race") {
    struct Row {
        const char *compute, *outputs;
        int launches;
        std::size_t temporaries;
    };
    for (const Row& row : std::initializer_list<Row>{
             {"a = a", "a", 0, 0},
             {"a, b = b, a", "a, b", 1, 0},
             {"a, b = b.T, a.T", "a, b", 1, 0},
             {"c = a.T + 1; a = a * 2", "a, c", 1, 0},
             {"a = a - a.amax(dim=1, keepdim=True)", "a", 1, 0},
             {"c = a[::2]; a = a * 2", "a, c", 2, 0},
             {"a = a.T", "a", 2, 1},
             {"a[1:] = a[:-1]", "a", 2, 1},
             {"a = a - a[:, :1]", "a", 2, 1},
             {"a = a - a.sum(dim=1)", "a", 2, 1},
             {"a = a @ b", "a", 2, 1},
             {"a, b = b.flip(0), a", "a, b", 2, 1},
         }) {
        const Case c = caseOf("a: f32[8, 8]; b: f32[8, 8]", row.compute, row.outputs, "");
        INFO(row.compute << '\n' << toString(launchesOf(c)));
        CHECK(checkLaunches(c) == row.launches);
        CHECK(temporariesOf(launchesOf(c)) == row.temporaries);
    }
}

TEST_CASE("joins run per item where they are read along their whole axis") {
    const std::map<std::string, int> launches = {{"sigmoid(cat(x))", 1},       {"cat(x).T", 1},
                                                 {"cat(x).flatten()", 1},      {"cat(x) + cat(x * 2)", 1},
                                                 {"cat(x).sum(dim=1)", 1},     {"softmax(cat(x), dim=1)", 1},
                                                 {"stack(x.sum(dim=0)).T", 1}, {"cat(x)[1:]", 2},
                                                 {"cat(x).sum(dim=0)", 2},     {"x / stack(x.amax()).amax()", 3}};
    for (const auto& [value, count] : launches) {
        INFO(value);
        CHECK(checkLaunches(caseOf("x: list f32[n, 6]", "y = " + value, "y", "n: [3, 0, 5, 0]")) == count);
    }
}

TEST_CASE("sizes on the device are clamped, and what they leave uncovered is zero") {
    for (const char* counts : {"[2, 0, 3]", "[-1, 4, 100]", "[0, 0, 0]", "[2147483647, 2147483647, 1]"})
        for (const char* value : {"cat(rows + 1)", "cat(rows.flatten()) + 1", "stack(rows.amax(dim=0))",
                                  "cat(relu(rows @ w) @ w.T)", "cat(softmax(rows, dim=0))"}) {
            INFO(counts << ' ' << value);
            checkLaunches(caseOf("x: f32[T, 5]; w: f32[5, 6]; counts: i32[E]",
                                 std::string("rows = split(x, counts); y = ") + value, "y",
                                 fmt::format("T: 9, E: 3, counts: {{values: {}}}", counts)));
        }
}

TEST_CASE("a product's axes are its own, however its result is reshaped") {
    const Case heads =
        caseOf("x: f32[T, K]; w: f32[K, 12]", "y = (x @ w).reshape(T, 3, 4).transpose(0, 1)", "y", "T: 5, K: 7");
    CHECK(checkLaunches(heads) == 1);
    CHECK(launchesOf(heads).launches[0].sections.at(0).axes.size() == 2);

    const Case layers = caseOf("x: f16[M, K]; w: f16[K, K]", "y = gelu(x @ w) @ w", "y", "M: 5, K: 7");
    CHECK(checkLaunches(layers) == 2);
    CHECK(launchesOf(layers).buffers.back().types == std::vector{DataType::F16});
}

TEST_CASE("a chain in which each value is used at several indices gives code in proportion to its length") {
    const std::string step =
        GENERATE("x = x + roll(x, {})", "x = pad(x[1:] + x[:-1], (0, 1)) # {}", "x = x / x.sum() + {}");
    const auto chain = [&](int length) {
        std::string compute = "x = x + 1";
        for (int k = 0; k < length; ++k)
            compute += "; " + fmt::format(fmt::runtime(step), 1 << (k % 7));
        return caseOf("x: f64[n]", compute + "; y = x", "y", "n: 9");
    };
    const auto readsOf = [](const Launches& launches) {
        std::size_t reads = 0;
        for (const Launch& launch : launches.launches)
            for (const Section& section : launch.sections)
                for (const Pass& pass : section.passes)
                    reads += pass.reads.size();
        return reads;
    };
    INFO(step);
    const Case c = chain(step.find("roll") == std::string::npos ? 30 : 12);
    checkLaunches(c);
    CHECK(temporariesOf(launchesOf(c)) > 0);
    CHECK(readsOf(launchesOf(c)) < 30 * 30);
}

TEST_CASE("random programs' launches compute what the reference does", "[random]") {
    for (const std::uint64_t seed : randomSeeds(60)) {
        const RandomProgram random = randomProgram(seed, 400);
        INFO("seed " << seed << '\n' << random.toString());
        const ir::Program& program = random.description.program.ir();
        for (const std::int64_t longestRow : {usualRow, std::int64_t{5}})
            CHECK_NOTHROW(checkLaunches(program, random.arguments(), longestRow));
    }
}

TEST_CASE("a chain of products or of reductions is not computed again from its start at each step") {
    const std::string step = GENERATE("y = 0.5 * y + tanh(y @ w)", "y = y - 0.5 * y.mean(1, keepdim=True)");
    const auto lengthOf = [&](int steps) {
        std::string compute = "  y = x\n";
        for (int i = 0; i < steps; ++i)
            compute += "  " + step + "\n";
        const Case c("inputs: {x: 'f32[M, N]', w: 'f32[N, N]'}\ncompute: |\n" + compute +
                     "outputs: [y]\nsample: {M: 2, N: 5}\n");
        checkLaunches(c);
        std::size_t reads = 0;
        for (const Launch& launch : launchesOf(c).launches)
            for (const Section& section : launch.sections)
                for (const Pass& pass : section.passes)
                    reads += pass.reads.size();
        return reads;
    };
    CHECK(lengthOf(32) < 5 * lengthOf(16) / 2);
}

} // namespace tileroll::test
