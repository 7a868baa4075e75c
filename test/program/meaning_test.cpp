// What operations mean, by the reference interpreter. The expected values are PyTorch's.
#include "program/program.hpp"
#include "program/shape.hpp"
#include "support/run.hpp"

#include <catch2/catch.hpp>
#include <cmath>
#include <fmt/format.h>
#include <numeric>

using namespace tileroll;
using namespace tileroll::test;
using Catch::Contains;

namespace {

std::string yamlFor(std::string_view inputs, std::string_view statements, std::string_view rest = {}) {
    return fmt::format("inputs: {{{}}}\ncompute: |\n  {}\noutputs: [y]\n{}", inputs, statements, rest);
}

std::string typeOfResult(std::string_view expression) {
    const Program program = Program::parse(
        yamlFor("b: 'bool[n]', s8: 'i8[n]', byte: 'u8[n]', i: 'i32[n]', h: 'f16[n]', brain: 'bf16[n]', f: 'f32[n]', "
                "e: 'f8e4m3[n]', d0: 'f64[]', l0: 'i64[]', star: 'f16[*S]', m: 'i8[M, n]', t: 'f32[*B, 2 * D]', "
                "rows: 'list f32[R, 4]', a: float, k: int",
                fmt::format("y = {}", expression)));
    const Buffer& output = program.ir().buffers.back();
    return fmt::format("{}{}{}", output.perItem ? "list " : "", nameOf(output.types[0]), ir::describe(output.shape));
}

/// `y`, where x is [0, 1, 2, 3, 4], m is [[0, 1, 2], [3, 4, 5]] and k is -2, all unknown to the builder.
Values resultOf(std::string_view statements) {
    return Case(yamlFor("x: 'f32[n]', m: 'f32[R, C]', k: int", statements))
        .input("x", tensorOf(DataType::F32, {5}, {0, 1, 2, 3, 4}))
        .input("m", tensorOf(DataType::F32, {2, 3}, {0, 1, 2, 3, 4, 5}))
        .scalar("k", std::int64_t{-2})
        .reference()
        .values("y");
}

void checkResults(const std::vector<std::pair<std::string, Values>>& rows) {
    for (const auto& [statements, expected] : rows) {
        INFO(statements);
        CHECK(resultOf(statements) == expected);
    }
}

/// Python's range(size)[start:stop:step].
Values sliced(int size, std::optional<int> start, std::optional<int> stop, int step) {
    const int low = step > 0 ? 0 : -1, high = size + low;
    const auto clamped = [&](int bound) { return std::clamp(bound < 0 ? bound + size : bound, low, high); };
    const int end = stop ? clamped(*stop) : step > 0 ? high : low;
    Values picked;
    for (int i = start ? clamped(*start) : step > 0 ? low : high; step > 0 ? i < end : i > end; i += step)
        picked.push_back(i);
    return picked;
}

} // namespace

TEST_CASE("result types and shapes are PyTorch's") {
    const std::vector<std::pair<std::string, std::string>> rows{
        {"b + b", "bool[n]"},
        {"b + 1", "i64[n]"},
        {"b * a", "f32[n]"},
        {"s8 + byte", "i16[n]"},
        {"s8 + k", "i8[n]"},
        {"s8 + l0", "i8[n]"},
        {"i / i", "f32[n]"},
        {"i // 2.0", "f32[n]"},
        {"i * h", "f16[n]"},
        {"h + brain", "f32[n]"},
        {"h * d0", "f16[n]"},
        {"i * d0", "f64[n]"},
        {"l0 * a", "f32[]"},
        {"star * d0", "f16[*S]"},
        {"-e", "f32[n]"},
        {"e * brain", "f32[n]"},
        {"cat([e, e])", "f8e4m3[2 * n]"},
        {"sqrt(i)", "f32[n]"},
        {"floor(i)", "i32[n]"},
        {"clamp(i, max=0.5)", "f32[n]"},
        {"where(b, 1, 0)", "i64[n]"},
        {"where(b, h, 1.5)", "f16[n]"},
        {"i.masked_fill(b, 1.5)", "i32[n]"},
        {"i < a", "bool[n]"},
        {"s8.sum()", "i64[]"},
        {"s8.sum(dtype=i32)", "i32[]"},
        {"h.mean()", "f16[]"},
        {"e.sum()", "f32[]"},
        {"m.argmax(1, True)", "i64[M, 1]"},
        {"m @ s8", "i32[M]"},
        {"e @ e", "f32[]"},
        {"m.float() @ m.T.half()", "f32[M, M]"},
        {"tensor(a)", "f32[]"},
        {"arange(n)", "i64[n]"},
        {"full((2,), True)", "bool[2]"},
        {"t.chunk(2, -1)[1]", "f32[*B, D]"},
        {"t.flatten(0, -2)", "f32[B, 2 * D]"},
        {"t.view(*t.shape[:-1], -1, 2)", "f32[*B, D, 2]"},
        {"t @ zeros(2 * D, 3)", "f32[*B, 3]"},
        {"zeros(rows.size(1))", "list f32[4]"},
        {"stack(rows.sum(0), 1)", "f32[4, items]"},
        {"split(f, rows.size(1))", "list f32[4]"},
        {"rows.unbind(1)[2]", "list f32[R]"},
        {"cat(rows) / R", "list f32[item_sum(R), 4]"},
        {"cat(rows, 1).view(R, -1)[:R] / R + arange(R)[:, None]", "f32[item_max(R), 4 * items]"},
    };
    for (const auto& [expression, expected] : rows) {
        INFO(expression);
        CHECK(typeOfResult(expression) == expected);
    }
}

TEST_CASE("scalars follow Python") {
    checkResults(
        {{"y = tensor([7 // k, 7 % k, -7 // 2, -7 % 2, k ** 3, -2 ** 2, 1 << 3, ~k])", {-4, -1, -4, 1, -8, -4, 8, 1}},
         {"y = tensor([7 / 2, 2 ** -1, 4 ** 0.5, round(2.5), int(-1.5), float('inf')])",
          {3.5, 0.5, 2, 2, -1, INFINITY}},
         {"y = tensor([k or 5, k and 5, not k, True + True, max(k, -1, -3), abs(k)])", {-2, 5, 0, 2, -1, 2}},
         {"y = tensor([0x7fffffffffffffff + 1 < 0, k * (1 << 62) * 2, 7 // (k + 2), 7 % (k + 2)])", {1, 0, 0, 0}},
         {"y = tensor([finfo(f8e4m3).max, iinfo(i8).min, len(m), m.ndim, m.shape[::-1][0]])", {448, -128, 2, 2, 3}}});
}

TEST_CASE("slices of symbolic sizes clamp as Python's do") {
    const std::vector<std::optional<int>> bounds{{}, -7, -2, 0, 3, 7};
    const auto text = [](std::optional<int> bound) { return bound ? std::to_string(*bound) : ""; };
    const int step = GENERATE(1, 2, -1, -3);
    for (const auto start : bounds) {
        for (const auto stop : bounds) {
            const std::string slice = fmt::format("{}:{}:{}", text(start), text(stop), step);
            Values expected = sliced(5, start, stop, step), assigned{0, 1, 2, 3, 4};
            for (const double i : expected)
                assigned[static_cast<std::size_t>(i)] += 10;
            expected.insert(expected.end(), assigned.begin(), assigned.end());
            checkResults({{fmt::format("a = x[{0}]; x[{0}] += 10; y = cat([a, x])", slice), expected}});
        }
    }
}

TEST_CASE("views, pieces and gathers") {
    checkResults({{"y = x[k:]", {3, 4}},
                  {"y = x[k]", {3}},
                  {"y = x.roll(k)", {2, 3, 4, 0, 1}},
                  {"y = m.roll(1)", {5, 0, 1, 2, 3, 4}},
                  {"y = m.flip(0, 1).T", {5, 2, 4, 1, 3, 0}},
                  {"y = pad(x, (-1, 2), value=9)", {1, 2, 3, 4, 9, 9}},
                  {"y = pad(x, (k, -k))", {2, 3, 4, 0, 0}},
                  {"a, y = x.chunk(2)", {3, 4}},
                  {"a, b, y = x.split(2)", {4}},
                  {"a, b = m; y = stack([b, a], -1)", {3, 0, 4, 1, 5, 2}},
                  {"y = x[[4, -1, 5, 1]]", {4, 0, 0, 1}},
                  {"y = m[..., tensor([[2], [0]])]", {2, 0, 5, 3}},
                  {"y = gather(m, 0, tensor([[1, 2]]))", {3, 0}},
                  {"y = m; y[1][None, 1:] = x[None, None, 3:]", {0, 1, 2, 3, 3, 4}},
                  {"y = m.int(); y[:, -1] = 7.9; y += 0.5", {0, 1, 7, 3, 4, 7}},
                  {"y = x.where(x > 2, -x)", {0, -1, -2, 3, 4}},
                  {"y = arange(5, 0, k)", {5, 3, 1}},
                  {"y = cat(unbind(m, 1) * item_index)", {0, 0, 1, 4, 4, 10}},
                  {"y = cat(split(x + 1, tensor([2, -1, 1])) * (item_index + 1))", {1, 2, 9, 0, 0}},
                  {"y = stack(split(x, tensor([2, 9, 1])).sum())", {1, 9, 0}}});
}

TEST_CASE("reductions, also over nothing and over NaN") {
    checkResults(
        {{"y = stack([x.var(), x.var(False), x.norm(1), x.norm(inf), x.norm(0)])", {2.5, 2, 10, 4, 4}},
         {"y = m.sum((0, -1), keepdim=True)", {15}},
         {"y = stack([(x % 3).argmax(), (x % 3).argmin(), m.T.argmax(), sqrt(1 - x).argmax()])", {2, 0, 5, 2}},
         {"e = x[:0]; y = stack([e.sum(), e.amax(), e.argmax(), e.any(), e.all(), e.logsumexp(0), e.norm(inf)])",
          {0, -INFINITY, 0, 0, 1, -INFINITY, 0}},
         {"y = x[:0].to(i8).amin()", {127}},
         {"y = stack([(x - inf).logsumexp(0), (x + inf).logsumexp(0)])", {-INFINITY, INFINITY}},
         {"y = x[:2] @ m", {3, 4, 5}}});
}

TEST_CASE("what cannot be proved is required when planning, at its place") {
    CHECK_THROWS_WITH(resultOf("y = x + m"),
                      Contains("kernel.yaml:3:9") && Contains("f32[n] with f32[R, C]") && Contains("5 and 3 differ"));
    CHECK_THROWS_WITH(resultOf("y = x.reshape(2, -1)"), Contains("5 is not a multiple of 2"));
    CHECK_THROWS_WITH(resultOf("y = zeros(k)"), Contains("-2"));
    CHECK_THROWS_WITH(resultOf("y = x[5]"), Contains("index 5 is out of range"));
    CHECK_THROWS_WITH(resultOf("a, b, c, y = x.chunk(4)"), Contains("into 4 pieces"));
    CHECK_THROWS_WITH(resultOf("y = stack(unbind(x) + unbind(m))"), Contains("2 items"));
    CHECK_THROWS_WITH(resultOf("y = m[:, :4] + zeros(4)"), Contains("4 and 3 differ"));
}

TEST_CASE("a size of 0 as a divisor lets no index pass unchecked") {
    const auto withEmpty = [](std::string_view statements) {
        return Case(yamlFor("x: 'f32[N]', w: 'f32[D]'", statements))
            .input("x", tensorOf(DataType::F32, {5}, {0, 1, 2, 3, 4}))
            .input("w", tensorOf(DataType::F32, {0}, {}))
            .reference()
            .values("y");
    };
    CHECK(withEmpty("y = tensor([N % D, -N % D, N % D < D, N % D + N // D * D])") == Values{0, 0, 0, 0});
    CHECK_THROWS_WITH(withEmpty("y = w[N % D]"), Contains("index 0 is out of range"));
    CHECK_THROWS_WITH(withEmpty("y = w[N - N // D * D]"), Contains("index 5 is out of range"));
}

TEST_CASE("an int is a size only if a shape or an index depends on it") {
    const auto originOfK = [](std::string_view statements) {
        return Program::parse(yamlFor("x: 'f32[n]', k: int", statements)).ir().scalars[0].variable.asVariable()->origin;
    };
    CHECK(originOfK("y = x * (arange(n) < k) if k > 1 else x") == Origin::Scalar);
    CHECK(originOfK("y = x[:k]") == Origin::Size);
    CHECK(originOfK("y = x; y[k:] = 0") == Origin::Size);
}

TEST_CASE("a star is ordered only where the order of its elements shows") {
    const auto isOrdered = [](std::string_view statements) {
        return !Program::parse(yamlFor("x: 'f32[*B, D]'", statements)).ir().orderedStars.empty();
    };
    CHECK_FALSE(isOrdered("y = x.softmax(-1)[None, ..., None] + x.sum()"));
    CHECK(isOrdered("y = x.reshape(-1, D)"));
    CHECK(isOrdered("y = x.reshape(D, *B)"));
    CHECK(isOrdered("y = x.argmax()"));
    CHECK(isOrdered("y = x.to(bf16, rounding='stochastic')"));
}

TEST_CASE("joining items makes their star one for all") {
    Case c(yamlFor("x: 'list f32[n, *S]'", "y = cat(x * cat(x).sum(0)) + zeros(S)"));
    c.input("x", tensorOf(DataType::F32, {1, 1, 2}, {1, 2})).input("x", tensorOf(DataType::F32, {1, 1, 2}, {3, 4}));
    CHECK(c.reference().values("y") == Values{4, 12, 12, 24});
    CHECK(c.reference().tensor("y").shape == Shape{2, 1, 2});
    CHECK_THROWS_AS(c.input("x", tensorOf(DataType::F32, {1, 2, 1}, {5, 6})).reference(), Error);
}

TEST_CASE("unused values and views that change nothing are dropped") {
    const Program program = Program::parse(
        yamlFor("x: 'f32[M, N]'", "unused = exp(x); y = x.T.T[:, :].flatten().view(M, N)[:M].to(f32) + 1"));
    CHECK(program.ir().values.size() == 2);
}

TEST_CASE("a blocked layout pads with zeros and skips its padding") {
    const Values physical{1, 3, 2, 4, 5, 0, 6, 0};
    Case store(yamlFor("x: 'f32[C, W]'", "y = x + 1", "layouts: {y: Ab2a}"));
    CHECK(store.input("x", tensorOf(DataType::F32, {3, 2}, {0, 1, 2, 3, 4, 5})).reference().values("y") == physical);
    Case load(yamlFor("x: 'f32[3, W]'", "y = x", "layouts: {x: Ab2a}"));
    CHECK(load.input("x", tensorOf(DataType::F32, {2, 2, 2}, physical)).reference().values("y") ==
          Values{1, 2, 3, 4, 5, 6});
}

TEST_CASE("stochastic rounding has no bias, and neighbours, seeds and items are independent") {
    constexpr int count = 8192;
    const auto roundsUp = [](double fraction, std::int64_t seed, std::size_t item) {
        const Tensor x = tensorOf(DataType::F32, {count}, Values(count, 1 + fraction / 128));
        Case c(yamlFor("x: 'list f32[n]', s: int", "y = x.to(bf16, rounding='stochastic', seed=s) > 1"));
        return c.input("x", x).input("x", x).scalar("s", seed).reference().values("y", item);
    };
    // Four standard deviations of a mean of fair bits.
    const double margin = 2 / std::sqrt(count);
    const auto agreement = [](const Values& a, const Values& b, int lag) {
        return std::inner_product(a.begin() + lag, a.end(), b.begin(), 0.0, std::plus(), std::equal_to()) /
               (count - lag);
    };
    const Values quarter = roundsUp(0.25, 1, 0), fair = roundsUp(0.5, 0, 0);
    CHECK(std::reduce(quarter.begin(), quarter.end()) / count == Approx(0.25).margin(margin));
    for (const int lag : {1, 2, 64})
        CHECK(agreement(fair, fair, lag) == Approx(0.5).margin(margin));
    CHECK(agreement(fair, roundsUp(0.5, 1, 0), 0) == Approx(0.5).margin(margin));
    CHECK(agreement(fair, roundsUp(0.5, 0, 1), 0) == Approx(0.5).margin(margin));
}
