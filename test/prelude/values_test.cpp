// Every function on values, as a scalar and as vectors, against plain code.
#include "prelude/harness.hpp"
#include "prelude/numbers.hpp"

#include <cstring>
#include <numeric>
#include <random>

namespace tileroll::testing {
namespace {

using enum DataType;
using Column = std::vector<std::uint64_t>;

constexpr std::size_t widest = 64;

/// The operands are `a` and `b` in the expression, and both have one type.
struct Case {
    std::string expression;
    DataType from;
    DataType to;
    std::vector<Column> operands;
    std::function<Real(Real, Real)> right;
    int ulps = 0;
};

std::uint64_t bitsOf(DataType type, Real x) {
    return type == F32 ? std::bit_cast<std::uint32_t>(static_cast<float>(x))
                       : std::bit_cast<std::uint64_t>(static_cast<double>(x));
}

Column everyPattern(DataType type) {
    Column patterns(std::size_t{1} << 8 * sizeOf(type));
    std::iota(patterns.begin(), patterns.end(), 0);
    return patterns;
}

Column awkwardValues(DataType type) {
    Column values;
    for (const int sign : {1, -1}) {
        if (isFloat(type)) {
            for (const Real x : std::initializer_list<Real>{0,     1,      0.5,  1.5,   2,        2.5,          3,
                                                            7,     0.1,    88.7, 103.9, 127.5,    128,          255.5,
                                                            256,   709.7,  745,  32768, 0x1p31,   0x1p31 - 128, 0x1p63,
                                                            1e-40, 1e-310, 3e38, 1e308, INFINITY, NAN})
                values.push_back(bitsOf(type, std::copysign(x, Real(sign))));
        } else {
            const std::uint64_t top = std::uint64_t{1} << (8 * sizeOf(type) - 1);
            for (const std::uint64_t x : Column{0, 1, 2, 3, 7, 31, 32, 63, 64, 200, 40000, 0x1000001, top - 1, top})
                values.push_back(sign * x);
        }
    }
    return values;
}

/// All pairs of awkward values, then random ones of every size.
std::vector<Column> operandsOf(DataType type, int count) {
    std::mt19937_64 random(count);
    const Column awkward = awkwardValues(type);
    std::vector<Column> columns(count);
    for (int k = 0; k < count; ++k) {
        for (std::size_t i = 0; i < awkward.size() * (count > 1 ? awkward.size() : 1); ++i)
            columns[k].push_back(awkward[(k == 1 ? i / awkward.size() : i + k) % awkward.size()]);
        for (int i = 0; i < 2000; ++i) {
            const auto any = static_cast<std::int64_t>(random());
            columns[k].push_back(!isFloat(type) ? any >> i % 64
                                 : i % 4 == 0   ? any
                                                : bitsOf(type, std::ldexp(Real(any), i % 15 - 67)));
        }
    }
    return columns;
}

/// Each value of a narrow float, each tie between two, and the f32 on either side of that.
Column boundariesOf(DataType type) {
    Column values = operandsOf(F32, 1)[0];
    for (const std::uint64_t pattern : everyPattern(type)) {
        const Real x = valueOf(type, pattern);
        values.push_back(bitsOf(F32, x));
        if (std::isfinite(x))
            for (const int step : {-1, 0, 1})
                values.push_back(bitsOf(F32, x + std::copysign(gapAt(type, x) / 2, x)) + step);
    }
    return values;
}

void addNarrowFloats(std::vector<Case>& cases) {
    for (const DataType type : {F16, BF16, F8E4M3, F8E5M2, F8E4M3FNUZ, F8E5M2FNUZ}) {
        cases.push_back({"cast<f32>(a)", type, F32, {everyPattern(type)}, [](Real a, Real) { return a; }});
        cases.push_back({fmt::format("cast<{}>(a)", nameOf(type)), F32, type, {boundariesOf(type)}, [=](Real a, Real) {
                             return roundedTo(type, a);
                         }});
        const std::vector<Column> operands{operandsOf(F32, 2)[0], operandsOf(I32, 1)[0]};
        cases.push_back(
            {fmt::format("round_stochastic<{}>(bitcast<f32>(a), b)", nameOf(type)), I32, type, operands,
             [=](Real a, Real b) { return roundedAtRandom(type, valueOf(F32, std::int64_t(a)), std::int64_t(b)); }});
    }
}

void addCasts(std::vector<Case>& cases) {
    for (const DataType from : {I8, U8, I16, I32, I64, F32, F64}) {
        const std::vector<Column> operands =
            sizeOf(from) < 4 ? std::vector(1, everyPattern(from)) : operandsOf(from, 1);
        for (const DataType to : {I8, U8, I16, I32, I64, F32, F64})
            if (from != to && (sizeOf(from) >= 4 || sizeOf(to) >= 4))
                cases.push_back({fmt::format("cast<{}>(a)", nameOf(to)), from, to, operands,
                                 [=](Real a, Real) { return isFloat(to) ? a : integerOf(to, a, isFloat(from)); }});
        cases.push_back({"cast<u8>(cast<bool>(a))", from, U8, operands, [](Real a, Real) { return a != 0; }});
    }
}

#define RIGHT(value) [=](Real a, [[maybe_unused]] Real b) -> Real { return value; }

Real extremum(Real a, Real b, bool highest) {
    if (std::isnan(a) || std::isnan(b))
        return NAN;
    return (a == b ? std::signbit(a) : a < b) == highest ? b : a;
}

/// PyTorch's, whose every step is rounded.
template <class T>
T floatFloorDiv(T a, T b) {
    const T rest = std::fmod(a, b), whole = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    if (b == 0 || whole == 0)
        return b == 0 ? a / b : std::copysign(T(0), a / b);
    return whole - std::floor(whole) > T(0.5) ? std::floor(whole) + 1 : std::floor(whole);
}

template <class T>
T pythonMod(T a, T b) {
    const T rest = std::fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T>
void addFloats(std::vector<Case>& cases, DataType type) {
    const auto one = operandsOf(type, 1), two = operandsOf(type, 2);
    const auto add = [&](std::string expression, const std::vector<Column>& operands, auto right, int ulps = 0) {
        cases.push_back({std::move(expression), type, type, operands, right, ulps});
    };
    add("-(a * b + a) / b - a", two, RIGHT(-(T(a) * T(b) + T(a)) / T(b) - T(a)));
    add("fma(a, a, abs(b))", two, RIGHT(std::fma(T(a), T(a), std::abs(T(b)))), 1);
    add("select((a < b) | (!(b <= a) & (a == a)), a, copy_sign(b, a))", two,
        RIGHT(a < b || (!(b <= a) && a == a) ? a : std::copysign(b, a)));
    add("minimum(a, b)", two, RIGHT(extremum(a, b, false)));
    add("maximum(a, b)", two, RIGHT(extremum(a, b, true)));
    add("floor_div(a, b)", two, RIGHT(floatFloorDiv<T>(a, b)));
    add("mod(a, b)", two, RIGHT(pythonMod<T>(a, b)));
    add("pow(a, b)", two, RIGHT(powl(a, b)), 4);
    add("atan2(a, b)", two, RIGHT(atan2l(a, b)), 4);
    add("sqrt(a)", one, RIGHT(std::sqrt(T(a))));
    using Table = std::initializer_list<std::tuple<std::string, Real (*)(Real), int>>;
    for (const auto& [name, function, ulps] : Table{{"floor", floorl, 0},
                                                    {"ceil", ceill, 0},
                                                    {"round", rintl, 0},
                                                    {"trunc", truncl, 0},
                                                    {"exp", expl, 4},
                                                    {"exp2", exp2l, 4},
                                                    {"expm1", expm1l, 4},
                                                    {"log", logl, 4},
                                                    {"log2", log2l, 4},
                                                    {"log1p", log1pl, 4},
                                                    {"sin", sinl, 4},
                                                    {"cos", cosl, 4},
                                                    {"tanh", tanhl, 4},
                                                    {"erf", erfl, 4}})
        add(name + "(a)", one, [f = function](Real a, Real) { return f(a); }, ulps);
}

std::uint64_t wrappingPower(std::uint64_t base, std::uint64_t exponent) {
    return exponent == 0 ? 1 : wrappingPower(base * base, exponent / 2) * (exponent % 2 == 1 ? base : 1);
}

void addIntegers(std::vector<Case>& cases, DataType type) {
    const auto two = operandsOf(type, 2);
    const auto add = [&](std::string expression, auto right) { cases.push_back({expression, type, type, two, right}); };
    const auto bits = [](Real x) { return x < 0 ? -std::uint64_t(-x) : std::uint64_t(x); };
    const int width = 8 * sizeOf(type);
    add("wrapping_sub(wrapping_mul(a, b), wrapping_add(wrapping_neg(a), abs(b)))",
        RIGHT(valueOf(type, bits(a) * bits(b) + bits(a) - bits(std::abs(b)))));
    add("(a & b) ^ (~a | b)", RIGHT(valueOf(type, (bits(a) & bits(b)) ^ (~bits(a) | bits(b)))));
    add("select((a <= b) ^ (a != b), minimum(a, b), maximum(a, b))", RIGHT(a < b ? b : std::min(a, b)));
    add("floor_div(a, b)", RIGHT(b == 0 ? 0 : valueOf(type, bits(std::floor(a / b)))));
    add("mod(a, b)", RIGHT(b == 0 ? 0 : pythonMod(a, b) + 0));
    add("shift_left(a, b)", RIGHT(b < 0 || b >= width ? 0 : valueOf(type, bits(a) << bits(b))));
    add("shift_right(a, b)", RIGHT(std::floor(std::ldexp(a, b < 0 || b >= width ? -width : -int(b)))));
    add("pow(a, b)", RIGHT(b < 0 && std::abs(a) != 1 ? 0 : valueOf(type, wrappingPower(bits(a), bits(b)))));
}

const std::vector<Case>& allCases() {
    static const std::vector<Case> all = [] {
        std::vector<Case> cases;
        addNarrowFloats(cases);
        addCasts(cases);
        addFloats<float>(cases, F32);
        addFloats<double>(cases, F64);
        addIntegers(cases, I32);
        addIntegers(cases, I64);
        return cases;
    }();
    return all;
}

std::size_t countOf(const Case& c) {
    return (c.operands[0].size() + widest - 1) / widest * widest;
}

Kernels kernelsFor(const Target& target, const std::function<std::vector<int>(std::size_t)>& widths) {
    Kernels kernels(target);
    for (std::size_t n = 0; n < allCases().size(); ++n) {
        const Case& c = allCases()[n];
        for (const int lanes : widths(n)) {
            std::string body =
                fmt::format("for (i64 i = item * {0}; i < {1}; i += items * {0}) {{\n", lanes, countOf(c));
            for (std::size_t k = 0; k < c.operands.size(); ++k)
                body += fmt::format("auto {} = load{}(global_pointer<const {}>(buffer[{}]) + i);\n", "ab"[k],
                                    lanes == 1 ? "" : fmt::format("<{}>", lanes), nameOf(c.from), k + 1);
            body += fmt::format("store(global_pointer<{}>(buffer[0]) + i, {}); }}", nameOf(c.to), c.expression);
            kernels.add(fmt::format("case{}_{}", n, lanes), body);
        }
    }
    return kernels;
}

bool isCloseEnough(const Case& c, Real got, Real right) {
    const Real rounded = c.to == F32 || c.to == F64 ? valueOf(c.to, bitsOf(c.to, right)) : right;
    if (std::isnan(right) || got == rounded)
        return std::isnan(right) ? std::isnan(got) : std::signbit(got) == std::signbit(right);
    const int exponent = std::max(std::ilogb(right), c.to == F32 ? -126 : -1022) - (c.to == F32 ? 23 : 52);
    return c.ulps > 0 && std::abs(got - right) <= std::ldexp(Real(c.ulps), exponent);
}

std::uint64_t elementOf(const Bytes& bytes, DataType type, std::size_t i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes[i * sizeOf(type)], sizeOf(type));
    return bits;
}

/// Empty if there is none.
std::string firstError(const Case& c, const Bytes& result) {
    for (std::size_t i = 0; i < countOf(c); ++i) {
        Real x[2] = {};
        for (std::size_t k = 0; k < c.operands.size(); ++k)
            x[k] = valueOf(c.from, c.operands[k][i % c.operands[k].size()]);
        const Real got = valueOf(c.to, elementOf(result, c.to, i)), right = c.right(x[0], x[1]);
        if (!isCloseEnough(c, got, right))
            return fmt::format("a = {}, b = {} give {}, not {}", x[0], x[1], got, right);
    }
    return "";
}

std::string firstDifference(const Case& c, const Bytes& result, const Bytes& first) {
    if (std::memcmp(result.data(), first.data(), first.size()) == 0)
        return "";
    for (std::size_t i = 0; i < countOf(c); ++i) {
        const std::uint64_t got = elementOf(result, c.to, i), right = elementOf(first, c.to, i);
        if (got != right && !(std::isnan(valueOf(c.to, got)) && std::isnan(valueOf(c.to, right))))
            return fmt::format("element {} is {:x}, but {:x} at the first width", i, got, right);
    }
    return "";
}

void checkAll(const Target& target, const std::function<std::vector<int>(std::size_t)>& widths) {
    Kernels kernels = kernelsFor(target, widths);
    for (std::size_t n = 0; n < allCases().size(); ++n) {
        const Case& c = allCases()[n];
        std::vector<Bytes> buffers{Bytes(countOf(c) * sizeOf(c.to))};
        for (const Column& column : c.operands) {
            Bytes& bytes = buffers.emplace_back(countOf(c) * sizeOf(c.from));
            for (std::size_t i = 0; i < countOf(c); ++i)
                std::memcpy(&bytes[i * sizeOf(c.from)], &column[i % column.size()], sizeOf(c.from));
        }
        Bytes first;
        for (const int lanes : widths(n)) {
            INFO(fmt::format("{} of {} in {} lanes on {}", c.expression, nameOf(c.from), lanes,
                             kernels.machine().architecture));
            const Bytes result = kernels.run(fmt::format("case{}_{}", n, lanes), buffers);
            if (first.empty())
                CHECK(firstError(c, first = result) == "");
            else
                CHECK(firstDifference(c, result, first) == "");
        }
    }
}

} // namespace

TEST_CASE("values are right on cpu, and the same at each width") {
    checkAll(Target::named("cpu"), [](std::size_t n) {
        // Narrow floats have conversions of their own for 16 lanes.
        const bool narrows = sizeOf(allCases()[n].to) < 4 && isFloat(allCases()[n].to);
        return std::vector{1, 8, narrows ? 16 : std::array{2, 4, 16}[n % 3]};
    });
}

TEST_CASE("values are right with a GPU's prelude") {
    checkAll(Target::named("emulate"), [](std::size_t n) { return std::vector{1, 2 << n % 2}; });
}

TEST_CASE("values are right on a GPU", "[skippable]") {
    onRealGpu([](const Target& gpu) { checkAll(gpu, [](std::size_t n) { return std::vector{1, 2 << n % 2}; }); });
}

TEST_CASE("every function on values compiles for the GPUs, without spills", "[skippable]") {
    forEachGpuCompiler([](const Target& target) {
        // Only the 8-bit floats set gfx942 apart from gfx90a.
        const auto widths = [&](std::size_t n) {
            const auto isFloat8 = [](DataType type) { return isFloat(type) && sizeOf(type) == 1; };
            const bool wanted =
                target.architecture != "gfx942" || isFloat8(allCases()[n].from) || isFloat8(allCases()[n].to);
            return wanted ? std::vector{2} : std::vector<int>{};
        };
        const Binary binary = kernelsFor(target, widths).compile();
        CHECK_FALSE(binary.resources.empty());
        for (const auto& [name, resources] : binary.resources)
            CHECK(resources.spilledBytes == 0);
    });
}

TEST_CASE("values are right at every width", "[.thorough][skippable]") {
    const auto widths = [](std::size_t n) {
        return test::isInSlice(n) ? std::vector{1, 2, 4, 8, 16, 32} : std::vector<int>{};
    };
    checkAll(Target::named("cpu"), widths);
    onRealGpu([&](const Target& gpu) { checkAll(gpu, widths); });
}

} // namespace tileroll::testing
