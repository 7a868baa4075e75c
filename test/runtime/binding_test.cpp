#include "binding/binding.hpp"
#include "runtime/views.hpp"

#include <tileroll/error.hpp>

#include <catch2/catch.hpp>

#include <random>
#include <set>

using namespace tileroll;
using namespace tileroll::test;
using Catch::Contains;
using Integers = std::vector<std::int64_t>;

namespace {

struct Declared {
    Declared(Program source) : program(std::move(source)), signature(program.ir()) {}

    /// Why the arguments are refused, or nothing.
    std::string refusal(const Arguments& arguments, Binding::Scope scope = Binding::Everything) const {
        try {
            const Binding binding(signature, arguments, scope);
            return "";
        } catch (const Error& error) {
            return error.what();
        }
    }

    std::vector<TensorView> outputs(const Arguments& inputs, const std::string& name = "y") const {
        return Binding(signature, inputs, Binding::Inputs).outputs().at(name);
    }

    Program program;
    Signature signature;
};

Integers valuesOf(Binding& binding, const Expr& e) {
    Integers values;
    for (const Number value : binding.evaluate(e))
        values.push_back(value.integer());
    return values;
}

/// Every byte of a view.
std::multiset<std::int64_t> bytesOf(const TensorView& view) {
    Integers addresses(static_cast<std::size_t>(sizeOf(view.type)));
    std::iota(addresses.begin(), addresses.end(), reinterpret_cast<std::int64_t>(view.data));
    for (std::size_t axis = 0; axis < view.shape.size(); ++axis)
        for (std::size_t i = 0, inner = addresses.size(); i < inner; ++i)
            for (std::int64_t step = 1; step < view.shape[axis]; ++step)
                addresses.push_back(addresses[i] + step * view.strides[axis] * sizeOf(view.type));
    return {addresses.begin(), addresses.end()};
}

} // namespace

TEST_CASE("arguments are checked, and the message names the cause") {
    const Declared scale(programOf(R"(x: "list f32[M, 3 * K]", bias: "f32[B]", gain: float = 2, shift: list int)",
                                   "y = x * gain + shift + bias.sum()"));
    const Arguments good{{{"x", {viewAt(apart(0), {2, 6}), viewAt(apart(1), {0, 3})}},
                          {"bias", {viewAt(apart(2), {1})}},
                          {"y", {viewAt(apart(3), {2, 6}), viewAt(0, {0, 3})}}},
                         {{"shift", {std::int64_t{1}}}}};
    CHECK(scale.refusal(good).empty());
    const auto after = [&](auto change) {
        Arguments arguments = good;
        change(arguments.tensors, arguments.scalars);
        return scale.refusal(arguments);
    };
    CHECK_THAT(after([](auto&, auto& s) { s["gian"] = {1.0}; }), Contains("did you mean 'gain'"));
    CHECK_THAT(after([](auto&, auto& s) { s.erase("shift"); }), Contains("'shift' is missing"));
    CHECK_THAT(after([](auto&, auto& s) { s["shift"] = {1.5}; }), Contains("must be an integer"));
    CHECK_THAT(after([](auto&, auto& s) { s["shift"].resize(3); }), Contains("equally long"));
    CHECK_THAT(after([](auto&, auto& s) { s["gain"] = {1.0, 2.0}; }), Contains("not a list"));
    CHECK_THAT(after([](auto&, auto& s) { s["K"] = {std::int64_t{2}}; }), Contains("item 1") && Contains("K = 2"));
    CHECK_THAT(after([](auto& t, auto&) { t.erase("y"); }), Contains("output 'y' is missing"));
    CHECK_THAT(after([](auto& t, auto&) { t["y"].pop_back(); }), Contains("has 1 items"));
    CHECK_THAT(after([](auto& t, auto&) { t["x"][1].type = DataType::F16; }),
               Contains("item 1 of input 'x' has type f16"));
    CHECK_THAT(after([](auto& t, auto&) { t["x"][0].shape = {12}; }), Contains("needs 2 axes"));
    CHECK_THAT(after([](auto& t, auto&) { t["x"][0].shape = {2, 7}; }), Contains("no size K makes 3 * K equal 7"));
    CHECK_THAT(after([](auto& t, auto&) { t["x"][0].shape = {-2, 6}; }), Contains("negative"));
    CHECK_THAT(after([](auto& t, auto&) { t["x"][0].shape = {1LL << 40, 3LL << 40}; }), Contains("overflows"));
    CHECK_THAT(after([](auto& t, auto&) { t["x"][0].strides = {INT64_MIN, 1}; }), Contains("overflow"));
    CHECK_THAT(after([](auto& t, auto&) { t["x"][0].strides = {1}; }), Contains("1 strides"));
    CHECK_THAT(after([](auto& t, auto&) { t["x"][0].data = nullptr; }), Contains("no data"));
    CHECK_THAT(after([](auto& t, auto&) { t["x"][0] = viewAt(apart(0) + 2, {2, 6}); }), Contains("not aligned"));
    CHECK_THAT(after([](auto& t, auto&) { t["x"][0].device = {Device::Kind::Amd, 1}; }), Contains("on amd device 1"));
    CHECK_THAT(after([](auto& t, auto&) { t["y"][0].shape = {3, 6}; }),
               Contains("axis 0 must be 2, with M = 2 from 'x'"));
    CHECK_THAT(after([](auto& t, auto&) { t["y"][0].readOnly = true; }), Contains("read-only"));
    CHECK_THAT(after([](auto& t, auto&) { t["y"][0].strides = {0, 1}; }), Contains("may overlap"));
    CHECK_THAT(after([](auto& t, auto&) { t["y"][0] = viewAt(apart(0) + 44, {2, 6}); }),
               Contains("item 0 of output 'y' is written, but overlaps item 0 of input 'x'"));
    CHECK(after([](auto& t, auto&) { t["bias"][0].data = t["x"][0].data; }).empty());
}

TEST_CASE("sizes are solved from shapes") {
    const Declared heads(programOf(R"(x: "f32[(Q + 2 * K) * 64]", k: "f32[K]")", "y = zeros((Q, K)) + x[0] + k"));
    CHECK(heads.outputs({{{"x", {viewAt(0, {768})}}, {"k", {viewAt(0, {2})}}}})[0].shape == Integers{8, 2});

    const Declared halved(programOf(R"(x: "f32[(V + 1) // 2]")", "y = zeros(V) + x.sum()"));
    CHECK_THAT(halved.refusal({{{"x", {viewAt(0, {3})}}}}, Binding::Inputs), Contains("--set V="));
    CHECK(halved.outputs({{{"x", {viewAt(0, {3})}}}, {{"V", {std::int64_t{5}}}}})[0].shape == Integers{5});
    CHECK_THAT(halved.refusal({{{"x", {viewAt(0, {3})}}}, {{"V", {std::int64_t{7}}}}}, Binding::Inputs),
               Contains("must be 4"));

    const Declared factors(
        programOf(R"(a: "list f32[A, A * K]", b: "list f32[B, B * K]")", "y = zeros(K) + a.sum() + b.sum()"));
    CHECK(factors.outputs({{{"a", {viewAt(0, {0, 0})}}, {"b", {viewAt(0, {2, 14})}}}})[0].shape == Integers{7});

    const Declared rows(programOf(R"(x: "f32[E, N]")", "y = unbind(x) + 1"));
    CHECK(rows.outputs({{{"x", {viewAt(0, {5, 3})}}}}).size() == 5);
    CHECK_THAT(rows.refusal({{{"x", {viewAt(0, {1LL << 30, 0})}}}}, Binding::Inputs), Contains("the most is"));

    const Declared joined(programOf(R"(x: "list f32[n]")", "y = cat(x.reshape(-1, 4), 0)"));
    CHECK(joined.outputs({{{"x", {}}}})[0].shape == Integers{0, 4});
    CHECK(joined.outputs({{{"x", {viewAt(0, {8}), viewAt(0, {12})}}}})[0].shape == Integers{5, 4});
    CHECK_THAT(joined.refusal({{{"x", {viewAt(0, {8}), viewAt(0, {13})}}}}, Binding::Inputs),
               Contains("13") && Contains("item 1"));
}

TEST_CASE("the axes of a star are sorted and merged") {
    const Declared sum(programOf(R"(a: "list f32[*S]", b: "list f32[*S]")", "y = a + b"));
    const Integers shape{2, 3, 4, 5}, channelsLast{60, 1, 15, 3};
    const auto lists = [&](const Integers& a, const Integers& b) {
        return Arguments{{{"a", {viewAt(apart(0), shape, a)}}, {"b", {viewAt(apart(1), shape, b)}}}};
    };

    Arguments alike = lists(channelsLast, channelsLast);
    alike.tensors["y"] = sum.outputs(alike);
    CHECK(alike.tensors["y"][0].strides == channelsLast);
    alike.tensors["y"][0].data = viewAt(apart(2), {}).data;
    CHECK(Binding(sum.signature, alike, Binding::Everything).isPlain());

    Arguments mixed = lists(channelsLast, {});
    mixed.tensors["y"] = alike.tensors["y"];
    Binding binding(sum.signature, mixed, Binding::Everything);
    CHECK_FALSE(binding.isPlain());
    const std::vector<Buffer>& buffers = sum.program.ir().buffers;
    Integers sizes, strides;
    for (int axis = 4; axis < maxAxes; ++axis) {
        sizes.push_back(valuesOf(binding, starSize(buffers[0].shape[0], axis))[0]);
        strides.push_back(valuesOf(binding, strideOf(buffers[1], 1, axis))[0]);
    }
    CHECK(sizes == Integers{1, 2, 20, 3});
    CHECK(strides == Integers{120, 60, 1, 20});
    CHECK(valuesOf(binding, isDense(buffers[0], 0)) == Integers{1});
    CHECK(valuesOf(binding, isDense(buffers[1], 1)) == Integers{0});

    CHECK(sum.outputs(lists({0, 1, 0, 0}, channelsLast))[0].strides == channelsLast);
    const Declared ordered(
        programOf(R"(a: "list f32[*S]", b: "list f32[*S]")", "y = (a.flatten().flip(0)).reshape(b.shape)"));
    CHECK(ordered.outputs(lists(channelsLast, channelsLast))[0].strides == Integers{60, 20, 5, 1});

    mixed.tensors["b"][0].shape = {6, 20};
    CHECK_THAT(sum.refusal(mixed), Contains("*S is [2, 3, 4, 5] in item 0 of input 'a'"));
}

TEST_CASE("overlap is refused exactly when two views share a byte") {
    const Declared update(programOf(R"(x: "list f32|i16[*S]")", "x = x + 1", "x"));
    std::mt19937 random(1);
    const auto below = [&](std::int64_t limit) { return static_cast<std::int64_t>(random()) % limit; };
    int accepted = 0;
    for (int round = 0; round < 600; ++round) {
        std::vector<TensorView> views;
        std::multiset<std::int64_t> bytes;
        const std::int64_t pitch = 24 + below(40);
        // Views are added while they are disjoint, so that long entangled lists come up; the last may clash.
        for (int tries = 0; tries < 30; ++tries) {
            const TensorView view =
                viewAt(apart(0) + 4 * below(3 * pitch), {1 + below(4), 1 + below(3)},
                       {below(4) ? pitch : -2 * pitch, 1 + below(3)}, below(4) ? DataType::F32 : DataType::I16);
            const auto own = bytesOf(view);
            if (tries < 29 && std::any_of(own.begin(), own.end(), [&](std::int64_t b) { return bytes.contains(b); }))
                continue;
            views.push_back(view);
            bytes.insert(own.begin(), own.end());
        }
        const bool disjoint = std::adjacent_find(bytes.begin(), bytes.end()) == bytes.end();
        accepted += disjoint;
        REQUIRE(update.refusal({{{"x", views}}}).empty() == disjoint);
    }
    CHECK(accepted > 50);
    CHECK(accepted < 550);
}

TEST_CASE("long lists of views are told apart") {
    const Declared update(programOf(R"(x: "list f32[n]")", "x = x + 1", "x"));
    constexpr std::int64_t count = 20'000;
    const Integers strides = GENERATE(Integers{count}, Integers{1});
    Arguments arguments;
    std::vector<TensorView>& views = arguments.tensors["x"];
    for (std::int64_t i = 0; i < count; ++i)
        views.push_back(viewAt(apart(0) + i * (strides[0] == 1 ? 4000 : 4), {1000}, strides));
    std::shuffle(views.begin(), views.end(), std::mt19937(2));
    CHECK(update.refusal(arguments).empty());
    views[17] = views[4242];
    CHECK_THAT(update.refusal(arguments), Contains("item 17 ") && Contains("item 4242 "));
}

TEST_CASE("views of one matrix with many different strides are told apart") {
    const Declared total(programOf(R"(x: "list f32[n, 4]", y: "f32[R, 4]")", "y = y + stack(x.sum()).sum()"));
    // Every k-th row of the left half is read, and the right half is written.
    constexpr std::int64_t rows = 400;
    Arguments arguments;
    for (std::int64_t k = 1; k <= 100; ++k)
        arguments.tensors["x"].push_back(viewAt(apart(0) + 64, {rows / k, 4}, {8 * k, 1}));
    arguments.tensors["y"] = {viewAt(apart(0) + 80, {rows, 4}, {8, 1})};
    CHECK(total.refusal(arguments).empty());
    arguments.tensors["x"][41] = viewAt(apart(0) + 68, {rows / 42, 4}, {8 * 42, 1});
    CHECK_THAT(total.refusal(arguments), Contains("overlaps item 41 of input 'x'"));
}

TEST_CASE("sums over the items are evaluated across blocks and passes") {
    const Expr n = variable({.origin = Origin::Size, .name = "n", .perItem = true, .lowest = 0});
    const Expr total = apply(Op::ItemSum, {n});
    const Evaluator evaluator({{apply(Op::ItemOffset, {floorDiv(total, n)}), true},
                               {apply(Op::ItemMax, {mod(total, n) + apply(Op::ItemOffset, {n})})}});
    std::vector<Number> sizes;
    std::int64_t sum = 0;
    for (std::int64_t i = 0; i < 1000; ++i) {
        sizes.push_back({i * i % 17});
        sum += sizes.back().integer();
    }
    Integers offsets, expected;
    const auto source = [&](const Variable&) { return Column{sizes.data(), true}; };
    const auto values = evaluator.run(sizes.size(), source, [&](std::size_t result, std::size_t, auto block) {
        for (const Number value : result == 0 ? block : block.first(0))
            offsets.push_back(value.integer());
    });
    std::int64_t largest = 0;
    for (std::int64_t quotients = 0, before = 0; const auto [size] : sizes) {
        expected.push_back(quotients);
        largest = std::max(largest, (size ? sum % size : 0) + before);
        quotients += size ? sum / size : 0;
        before += size;
    }
    CHECK(offsets == expected);
    CHECK(evaluator.result(values, 1).integer() == largest);

    sizes[3] = sizes[900] = {INT64_MAX / 2 + 1};
    CHECK_THROWS_WITH(evaluator.run(sizes.size(), source), Contains("overflows"));
}
