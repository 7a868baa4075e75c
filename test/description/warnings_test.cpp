// Text that would mean something else in PyTorch.
#include "program/program.hpp"

#include <tileroll/program.hpp>
#include <tileroll/substitution.hpp>

#include <catch2/catch.hpp>
#include <fmt/format.h>

using namespace tileroll;
using Catch::Contains;

namespace {

Program programOf(std::string_view statements, std::string_view outputs = "y") {
    return Program::parse(fmt::format("inputs: {{x: 'f32[M, N]', v: 'f32[M]', b: 'u8[M]', i: 'i64[K]', k: int}}\n"
                                      "compute: |\n  {}\noutputs: [{}]\n",
                                      statements, outputs),
                          "k.yaml");
}

std::string warningsOf(std::string_view statements, std::string_view outputs = "y") {
    return fmt::to_string(fmt::join(programOf(statements, outputs).ir().warnings, "\n"));
}

} // namespace

TEST_CASE("what would mean something else in PyTorch is warned of, with its place") {
    const auto [statements, place, cause] = GENERATE(table<std::string, std::string, std::string>({
        {"y = x[[0, -1]]", "3:8", "the index -1"},
        {"y = x[:, tensor(-2)]", "3:8", "the index -2"},
        {"y = x[arange(M) - 1]", "3:8", "the index -1"},
        {"y = v.gather(0, full_like(i, -1))", "3:9", "the index -1"},
        {"y = x[b]", "3:8", "a mask in PyTorch"},
        {"y = F.softmax(x)", "3:9", "give 'dim'"},
        {"y = x.log_softmax()", "3:9", "give 'dim'"},
        {"y = b.any()", "3:9", "u8 in PyTorch"},
        {"y = x * 2 ** -k", "3:13", "2.0 ** -k"},
        {"y = x / 10 ** 20", "3:14", "wraps at 64 bits"},
        {"p = x.unbind(0); y = p[1]", "3:25", "indexes each"},
        {"p = x.unbind(0); y = p / len(p)", "3:28", "not their number"},
        {"r = x[0]; r += 1; y = x * 2", "3:27", "the write to 'r' at k.yaml:3:13"},
        {"r = x.T; x[0] = 0; y = r.sum()", "3:28", "the write to 'x'"},
        {"old = x; x *= 2; y = cat([old, x])", "3:24", "the write to 'x'"},
        {"r = x.float().view(-1); r[0] = 1; y = x", "4:11", "the write to 'r'"},
        {"y = x.clone(); y[0], y[1] = y[1], y[0]", "3:25", "the write to 'y'"},
    }));
    CAPTURE(statements);
    CHECK_THAT(warningsOf(statements),
               Catch::StartsWith("k.yaml:" + place + ": ") && Contains(cause) && !Contains("\n"));
}

TEST_CASE("a write to a view of an input that is stored in place is warned of") {
    CHECK_THAT(warningsOf("top, rest = x.chunk(2); top *= 2", "x"), Contains("the write to 'top'"));
}

TEST_CASE("what means the same in PyTorch is not warned of") {
    const char* statements = GENERATE(
        "y = x[-1] + x[[0, 1]] + x[i - 1].sum() + x[arange(2)]",
        "y = v.softmax() + x.softmax(1).sum(1) + b.bool().any()", "y = x * 2 ** k * 2 ** -3 * 2.0 ** -k * 10 ** 18",
        "y = x[:2 ** 63 - 1]", "y = x.unbind(0)[1, ...]", "y = x.clone(); y[0] = 1; y += x",
        "y = x.half(); y += 1; y = y + x", "y = x * 1; y[0] = 1; y[1:] += x[1:]",
        "p, q = x.chunk(2); p += 1; q *= p; y = p + q", "r = x.view(-1); r[0] = 1; y = r.view(x.shape) + zeros_like(x)",
        "old = x; x = x + 1; y = old * x", "r = x[i]; r += 1; y = x", "x[0][1] = 2; x[1:] = x[:-1]; y = x");
    CAPTURE(statements);
    CHECK(warningsOf(statements).empty());
}

TEST_CASE("warnings outlast fixing and fusing") {
    const Program second = Program::parse("{inputs: {z: 'f32[*S]'}, compute: w = z + 1, outputs: [w]}");
    const Program first = fix(programOf("y = x.softmax()"), "k", std::int64_t{1});
    CHECK(fuse(first, second, {{"z", "y"}}).ir().warnings == std::vector{warningsOf("y = x.softmax()")});
}
