#include <tileroll/error.hpp>
#include <tileroll/unstable/buffer.hpp>

#include <catch2/catch.hpp>

#include <cmath>
#include <random>
#include <thread>

using namespace tileroll;

template <>
struct Catch::StringMaker<Expr> {
    static std::string convert(const Expr& e) { return toString(e); }
};

namespace {

Expr size(std::string name, bool perItem = false) {
    return variable({.origin = Origin::Size, .name = std::move(name), .perItem = perItem, .lowest = 0});
}

Expr loop(std::string name, const Expr& extent = {}) {
    return variable({.name = std::move(name), .lowest = 0, .highest = extent ? extent - 1 : Expr()});
}

Expr value(std::string name, Type type) {
    return variable({.name = std::move(name), .type = type});
}

Expr operator/(const Expr& a, const Expr& b) {
    return floorDiv(a, b);
}

Expr operator%(const Expr& a, const Expr& b) {
    return mod(a, b);
}

bool isLoop(const Variable& v) {
    return v.origin == Origin::Local;
}

struct Indices {
    Expr H = size("H"), W = size("W"), N = size("N"), D = size("D");
    Expr h = loop("h", H), w = loop("w", W), c = loop("c", 85), lane = loop("lane", 4);
    Expr x = loop("x"), k = loop("k"), r = loop("r");
};

} // namespace

TEST_CASE_METHOD(Indices, "equal polynomials are equal handles") {
    CHECK((4 * k + lane) * N == N * lane + k * N * 4);
    CHECK((H + W) * (H - W) == H * H - W * W);
    CHECK(x - x == 0);
    CHECK(toString((4 * k + lane) * N - 3) == "4 * N * k + N * lane - 3");
    CHECK(toString(less(x / W + k, 2 * (x % 3))) == "k + x // W < 2 * (x % 3)");
    CHECK(exactQuotient(H * H - W * W, H + W) == H - W);
    CHECK_FALSE(exactQuotient(H * H + W, H + W));
    CHECK(coefficientOf((4 * k + lane) * N + k, k) == 4 * N + 1);
    CHECK(coefficientOf(N, k) == 0);
    CHECK_FALSE(coefficientOf(k + k / 2, k));
    CHECK_THROWS_AS(Expr(INT64_MAX) * N * 2, Error);
}

TEST_CASE_METHOD(Indices, "divisions lose what the bounds allow") {
    CHECK((h * W + w) / W == h);
    CHECK((h * W + w) % W == w);
    const Expr row = (H + 2 * N) * 64, column = loop("column", row);
    CHECK((r * row + column) / row == r);
    CHECK((r * row + column) % row == column);
    CHECK((r * row + column) / (row * D) == r / D);
    CHECK(x * H * W / (H * W) == x);
    CHECK((85 * r + c) / 255 == r / 3);
    CHECK((85 * r + c) % 255 == 85 * (r % 3) + c);
    CHECK((4 * k + lane) / 32 == k / 8);
    CHECK((4 * k + lane) % 32 == 4 * (k % 8) + lane);
    CHECK((W * r + w) / (H * W) == r / H);
    CHECK((W * r + w) % (H * W) == W * (r % H) + w);
    CHECK((4 * k + lane) / (4 * D) == k / D);
    CHECK(x / H / W == x / (H * W));
    CHECK(x % (H * W) % W == x % W);
    CHECK(x % (H * W) / W == x / W % H);
    CHECK((h * W + w) % (H * W) == h * W + w);
    CHECK(loop("flat", H * W) / W % H == loop("flat", H * W) / W);
    CHECK((2 * H + 1) / 2 == H);
    CHECK(ceilDiv(ceilDiv(N, 4), 256) == ceilDiv(N, 1024));
    CHECK((H * W - 1 - x) / W == H - 1 - x / W);
    CHECK((H * W - 1 - x) % W == W - 1 - x % W);
}

TEST_CASE_METHOD(Indices, "an unflattened index joins again") {
    const Expr flats[] = {x, 1024 * k + 4 * loop("item", 256) + lane, x + N, x / 5 + k, h * W + w};
    const Expr sizes[] = {3, 8, 85, D, 4 * N, N + 2};
    for (const Expr& flat : flats)
        for (const Expr& b : sizes)
            for (const Expr& inner : sizes) {
                CAPTURE(flat, b, inner);
                CHECK(flat / (b * inner) * b * inner + flat / inner % b * inner + flat % inner == flat);
                CHECK((flat / inner * inner * H + flat % inner * H) == flat * H);
            }
    CHECK(x / W % H * W + x % W == x % (H * W));
}

TEST_CASE_METHOD(Indices, "comparisons have one form") {
    CHECK(lessEqual(x, N) == less(x, N + 1));
    CHECK(logicalNot(less(x, N)) == lessEqual(N, x));
    CHECK(equal(2 * x, 2 * N) == equal(N, x));
    CHECK(equal(2 * x, 2 * N + 1).isFalse());
    CHECK(less(h * W + w, H * W).isTrue());
    CHECK(less(w, 2 * W - 1).isTrue());
    CHECK(less(0, W).op() == Op::Less);
    CHECK(less(4 * k + lane, 32) == less(k, 8));
    CHECK(less(4 * k + lane, 4 * D) == less(k, D));
    CHECK(less(W * r + w, H * W) == less(r, H));
    CHECK(less(x / W, H) == less(x, H * W));
    CHECK(lessEqual(H, x / W) == lessEqual(H * W, x));
    CHECK(less(x, ceilDiv(N, 4)).operand(0) == x - ceilDiv(N, 4));
    CHECK(lessEqual(16 * (x / 16), x).isTrue());
    CHECK(less(4 * loop("tile", ceilDiv(N, 4)), N).isTrue());
    CHECK(less(4 * loop("tile", N / 4) + lane, N).isTrue());
    CHECK(less(loop("flat", H * W) / W * D + loop("d", D), H * D).isTrue());

    const Expr a = less(x, N), b = value("b", DataType::Bool);
    CHECK((a & (b & a)) == (b & a));
    CHECK((a & b & logicalNot(a)).isFalse());
    CHECK((b | logicalNot(b)).isTrue());
    CHECK((a & less(x + 3, N)) == less(x + 3, N));
    CHECK((a | less(x + 3, N)) == a);
}

TEST_CASE_METHOD(Indices, "proofs about sizes allow for a divisor of 0") {
    const Substitution empty{{N, 5}, {D, 0}};
    CHECK(substitute(less(N % D, D), empty).isFalse());
    CHECK(substitute(lessEqual(N, ceilDiv(N, D) * D), empty).isFalse());
    CHECK(substitute(less(N - N / D * D, D), empty).isFalse());
    CHECK(lessEqual(N % D, D).isTrue());
    CHECK(lessEqual(N / D * D, N).isTrue());
    CHECK(less(N % (D + 1), D + 1).isTrue());
    CHECK(less(loop("row", N / D) * D + loop("d", D), N).isTrue());
    CHECK(less(loop("d", D) + N % D, 2 * D - 1).isTrue());
}

TEST_CASE_METHOD(Indices, "bounds") {
    CHECK(min(N, N + 3) == N);
    CHECK(max(0, N) == N);
    CHECK(min(2, 85) == 2);
    CHECK(min(min(N, H), H) == min(H, N));
    CHECK(less(0, apply(Op::PowerOfTwoCeil, {N})).isTrue());
    CHECK(rangeOf(cast(Type::index(), value("byte", DataType::U8))).highest == 255);
    CHECK(upperBound(h * W + w, isLoop) == H * W - 1);
    CHECK(lowerBound(N - w, isLoop) == N - W + 1);
    CHECK(upperBound(loop("flat", H * W) / W + x % D, isLoop) == H + D - 2);
    CHECK(upperBound(min(x, N), isLoop) == N);
    CHECK_FALSE(upperBound(x, isLoop));

    const Expr n = size("n", true), sum = apply(Op::ItemSum, {n}), offset = apply(Op::ItemOffset, {n});
    CHECK((offset.perItem() && !sum.perItem()));
    CHECK(lessEqual(offset + n, sum).isTrue());
    CHECK(less(offset + loop("i", n), sum).isTrue());
    CHECK(upperBound(sum, [](const Variable&) { return true; }) == sum);
    CHECK(apply(Op::ItemSum, {N}) == N * itemCount());
    CHECK(apply(Op::ItemOffset, {N}) == N * itemIndex());
}

TEST_CASE("machine values keep every bit") {
    using enum DataType;
    const Expr f = value("f", F32), half = value("half", BF16), byte = value("byte", U8), i = value("i", I32);
    CHECK(f * real(F32, 1) == f);
    CHECK(f + real(F32, 0) != f);
    CHECK(i + integer(I32, 0) == i);
    CHECK(cast(BF16, cast(F32, half)) == half);
    CHECK(cast(U8, cast(I32, byte)) == byte);
    CHECK(cast(F32, cast(BF16, f)) != f);
    CHECK(cast(I32, cast(F32, i)) != i);
    CHECK(cast(F8E5M2, cast(F32, value("e", F8E5M2))).op() == Op::Cast);
    CHECK(bitcast(F32, bitcast(I32, f)) == f);
    CHECK(cast(Type::index(), cast(I64, size("N"))) == size("N"));
    CHECK(integer(I32, INT32_MAX) + integer(I32, 1) == integer(I32, INT32_MIN));
    CHECK(floorDiv(integer(I64, INT64_MIN), integer(I64, -1)) == integer(I64, INT64_MIN));
    CHECK(mod(integer(I32, -7), integer(I32, 0)) == zero(I32));
    CHECK(mod(real(F64, -7), real(F64, 4)) == real(F64, 1));
    CHECK(cast(I8, real(F64, 1e9)) == integer(I8, 127));
    CHECK(cast(I32, real(F32, NAN)) == zero(I32));
    CHECK(real(F32, 16777216) + real(F32, 1) == real(F32, 16777216));
    CHECK(real(F16, 0.1).op() == Op::Cast);
    CHECK(apply(Op::Exp, {real(F32, 1)}).op() == Op::Exp);
    CHECK(apply(Op::Reciprocal32, {3}) == integer(I32, 0xaaaaaaab));
    CHECK(apply(Op::Pack, {f, f}) == broadcast(f, 2));
    CHECK(apply(Op::Extract, {apply(Op::Pack, {f, -f}), 1}) == -f);
    const Expr positive = less(zero(F32), f);
    CHECK(select(positive, select(positive, f, f * f), -f) == select(positive, f, -f));
    CHECK_THROWS_AS(f + i, InternalError);
    CHECK_THROWS_AS(half + half, InternalError);
}

TEST_CASE_METHOD(Indices, "large expressions stay cheap") {
    Expr chain = value("f", DataType::F32);
    for (int i = 0; i < 100'000; ++i)
        chain = chain * chain;
    CHECK(variablesOf(chain).size() == 1);
    CHECK(toString(chain).size() < 1000);

    Expr power = H + W + N;
    for (int i = 0; i < 200; ++i)
        power = power * power + D;
    CHECK(substitute(power, {{H, 1}, {W, 0}, {N, 0}, {D, 0}}) == 1);
}

TEST_CASE("threads share the nodes") {
    const auto build = [] {
        Expr e;
        for (int i = 0; i < 300; ++i)
            e = (size("A") * loop("i") + i % 3) / 7;
        return e;
    };
    Expr other;
    std::thread thread([&] { other = build(); });
    const Expr own = build();
    thread.join();
    CHECK(own == other);
}

namespace {

/// Builds random expressions together with their values at some points, which are worked out with plain integers.
class RandomIndices {
public:
    static constexpr std::size_t points = 12;
    struct Sample {
        Expr e;
        std::array<std::int64_t, points> values{};
    };

    explicit RandomIndices(unsigned seed) : random_(seed) {
        for (const char* name : {"A", "B", "C"})
            sizes_.push_back(leaf(size(name), [&](std::size_t) { return 1 + below(6); }));
        for (const char* name : {"i", "j", "k", "l"}) {
            const Sample extent = divisor();
            loops_.push_back(leaf(loop(name, extent.e), [&](std::size_t p) { return below(extent.values[p]); }));
            extents_.push_back(extent);
        }
        loops_.push_back(leaf(loop("free"), [&](std::size_t) { return below(500); }));
        loops_.push_back(leaf(value("signed", Type::index()), [&](std::size_t) { return below(99) - 49; }));
    }

    Sample index(int depth) {
        if (depth == 0)
            return below(4) ? pick(loops_) : below(2) ? pick(sizes_) : constant(below(19) - 9);
        const Sample a = index(depth - 1);
        switch (below(10)) {
        case 0: return combine(Op::Add, a, index(depth - 1));
        case 1: return combine(Op::Sub, index(0), a);
        case 2: return combine(Op::Mul, a, divisor());
        case 3:
        case 4: return combine(Op::FloorDiv, a, divisor());
        case 5: return combine(Op::Mod, a, divisor());
        case 6: return combine(below(2) ? Op::Min : Op::Max, a, index(depth - 1));
        case 7: {
            const auto axis = static_cast<std::size_t>(below(4));
            return combine(Op::Add, combine(Op::Mul, a, extents_[axis]), loops_[axis]);
        }
        case 8: {
            const Sample d = divisor();
            Sample upper = combine(Op::FloorDiv, a, d);
            if (below(2))
                upper = combine(Op::Mod, upper, divisor());
            return combine(Op::Add, combine(Op::Mul, upper, d), combine(Op::Mod, a, d));
        }
        default: {
            Sample choice = condition(depth - 1);
            const Sample b = index(0);
            for (std::size_t p = 0; p < points; ++p)
                choice.values[p] = choice.values[p] ? a.values[p] : b.values[p];
            return {select(choice.e, a.e, b.e), choice.values};
        }
        }
    }

    Sample condition(int depth) {
        const Op ops[] = {Op::Less, Op::LessEqual, Op::Equal, Op::NotEqual, Op::Less};
        const Sample a = index(depth), b = below(2) ? divisor() : index(0);
        const Sample first = combine(ops[below(5)], a, b);
        if (below(3))
            return first;
        const Sample near = combine(Op::Add, b, constant(below(5) - 2));
        return combine(below(2) ? Op::And : Op::Or, first,
                       below(2) ? combine(Op::Less, a, near) : combine(Op::Less, near, a));
    }

    /// Without the simplifier.
    std::int64_t evaluate(const Expr& e, std::size_t point) const {
        if (const auto number = e.asInteger())
            return *number;
        if (e.asVariable())
            return leaves_.at(e)[point];
        std::int64_t result = evaluate(e.operand(0), point);
        if (e.op() == Op::Select)
            return evaluate(e.operand(result ? 1 : 2), point);
        for (const Expr& operand : e.operands().subspan(1))
            result = calculate(e.op(), result, evaluate(operand, point));
        return e.op() == Op::Not ? !result : result;
    }

private:
    static std::int64_t calculate(Op op, std::int64_t a, std::int64_t b) {
        switch (op) {
        case Op::Add: return a + b;
        case Op::Sub: return a - b;
        case Op::Mul: return a * b;
        case Op::FloorDiv: return (a - calculate(Op::Mod, a, b)) / b;
        case Op::Mod: return (a % b + b) % b;
        case Op::And:
        case Op::Min: return std::min(a, b);
        case Op::Or:
        case Op::Max: return std::max(a, b);
        case Op::Less: return a < b;
        case Op::LessEqual: return a <= b;
        case Op::Equal: return a == b;
        case Op::NotEqual: return a != b;
        default: throw std::logic_error("unexpected " + std::string(nameOf(op)));
        }
    }

    static Sample combine(Op op, const Sample& a, const Sample& b) {
        Sample result{apply(op, {a.e, b.e})};
        for (std::size_t p = 0; p < points; ++p)
            result.values[p] = calculate(op, a.values[p], b.values[p]);
        return result;
    }

    static Sample constant(std::int64_t number) {
        Sample result{number};
        result.values.fill(number);
        return result;
    }

    Sample leaf(const Expr& e, const std::function<std::int64_t(std::size_t)>& draw) {
        for (std::size_t p = 0; p < points; ++p)
            leaves_[e][p] = draw(p);
        return {e, leaves_[e]};
    }

    Sample divisor() {
        switch (below(7)) {
        case 0: return pick(sizes_);
        case 1: return combine(Op::Mul, divisor(), below(2) ? pick(sizes_) : constant(2 + below(3)));
        case 2: return combine(Op::Add, pick(sizes_), below(2) ? pick(sizes_) : constant(2));
        case 3: return extents_.empty() ? pick(sizes_) : pick(extents_);
        case 4: return constant(2 << below(4));
        default: return constant(1 + below(12));
        }
    }

    std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_()) % limit; }
    const Sample& pick(const std::vector<Sample>& from) { return from[random_() % from.size()]; }

    std::mt19937 random_;
    std::vector<Sample> sizes_, loops_, extents_;
    std::unordered_map<Expr, std::array<std::int64_t, points>> leaves_;
};

void checkRandomExpressions(unsigned seeds) {
    for (unsigned seed = 0; seed < seeds; ++seed) {
        RandomIndices random(seed);
        for (int round = 0; round < 12; ++round) {
            const auto [e, values] = round % 3 ? random.index(1 + round % 4) : random.condition(round % 4);
            const Expr lowest = e.type().isIndex ? lowerBound(e, isLoop) : Expr();
            const Expr highest = e.type().isIndex ? upperBound(e, isLoop) : Expr();
            const Interval range = rangeOf(e);
            bool right = true;
            for (std::size_t p = 0; p < values.size(); ++p)
                right = right && random.evaluate(e, p) == values[p] && range.lowest.value_or(INT64_MIN) <= values[p] &&
                        values[p] <= range.highest.value_or(INT64_MAX) &&
                        (!lowest || random.evaluate(lowest, p) <= values[p]) &&
                        (!highest || random.evaluate(highest, p) >= values[p]);
            CAPTURE(seed, round, e, lowest, highest);
            REQUIRE(right);
        }
    }
}

} // namespace

TEST_CASE("random expressions keep their values and stay within their bounds") {
    checkRandomExpressions(400);
}

TEST_CASE("many more random expressions", "[.long]") {
    checkRandomExpressions(40'000);
}
