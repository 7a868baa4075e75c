#include "reference/reference.hpp"
#include "support/random_program.hpp"
#include "support/run.hpp"
#include "support/tensors.hpp"
#include "workload/sample.hpp"

#include <catch2/catch.hpp>
#include <regex>
#include <span>
#include <tileroll/substitution.hpp>

namespace tileroll::test {
namespace {

std::span<double> numbersOf(const TensorView& tensor) {
    return {static_cast<double*>(tensor.data), static_cast<std::size_t>(elementCount(tensor))};
}

HostArguments randomLike(const HostArguments& tensors, std::uint64_t seed) {
    HostArguments made;
    for (const auto& [name, items] : tensors.tensors) {
        made.tensors[name];
        for (const TensorView& item : items) {
            const Tensor random = Tensor::allocate(item.type, item.shape);
            fillRandomly(random, ++seed);
            made.add(name, random);
        }
    }
    return made;
}

/// Over the tensors of `a` that are f64, each with that of `b` whose name has `prefix` before it.
double dot(const HostArguments& a, const HostArguments& b, const std::string& prefix = "") {
    double total = 0;
    for (const auto& [name, items] : a.tensors)
        for (std::size_t item = 0; item < items.size() && items[item].type == DataType::F64; ++item)
            for (std::size_t k = 0; k < numbersOf(items[item]).size(); ++k)
                total += numbersOf(items[item])[k] * numbersOf(b.tensors.at(prefix + name)[item])[k];
    return total;
}

HostArguments moved(const HostArguments& inputs, const HostArguments& direction, double distance) {
    HostArguments result = inputs;
    for (auto& [name, items] : result.tensors)
        for (std::size_t item = 0; item < items.size() && items[item].type == DataType::F64; ++item) {
            const Tensor copy = Tensor::copyOf(items[item]);
            result.storage.push_back(copy.storage);
            items[item] = copy;
            for (std::size_t k = 0; k < numbersOf(copy).size(); ++k)
                numbersOf(copy)[k] += distance * numbersOf(direction.tensors.at(name)[item])[k];
        }
    return result;
}

/// The inputs, with the gradient of each float output.
HostArguments withGradients(HostArguments inputs, const HostArguments& weights, const Program& backward) {
    inputs.storage.insert(inputs.storage.end(), weights.storage.begin(), weights.storage.end());
    for (const auto& [name, items] : weights.tensors)
        if (std::ranges::count(backward.ir().buffers, "grad_" + name, &Buffer::name) > 0)
            inputs.tensors["grad_" + name] = items;
    return inputs;
}

/// Compares the slope in a random direction with a finite difference. False if there is a kink or a jump there.
bool checkSlope(const Description& description) {
    const ir::Program& forward = description.program.ir();
    const Program backward = gradient(description.program);
    const HostArguments inputs = sampleInputs(forward, description.sample);
    const HostArguments weights = randomLike(reference::run(forward, inputs), 100), direction = randomLike(inputs, 200);
    const auto loss = [&](double distance) {
        return dot(weights, reference::run(forward, moved(inputs, direction, distance)));
    };
    constexpr double step = 1e-6;
    const double here = loss(0), ahead = (loss(step) - here) / step, behind = (here - loss(-step)) / step;
    const double margin = 1e-4 * (1 + std::abs(ahead));
    if (!(std::abs(ahead - behind) < margin) || !(std::abs(here) < 1e5))
        return false;
    const HostArguments found = reference::run(backward.ir(), withGradients(inputs, weights, backward));
    CHECK(dot(direction, found, "grad_") == Approx((ahead + behind) / 2).margin(margin));
    return true;
}

void checkKernel(const Description& description, const Target& target) {
    const Program backward = gradient(description.program);
    const HostArguments inputs = sampleInputs(description.program.ir(), description.sample);
    const HostArguments weights = randomLike(reference::run(description.program.ir(), inputs), 100);
    CHECK(faultsOf(Kernel(backward, {.target = target, .lazy = true, .verify = true}),
                   withGradients(inputs, weights, backward))
              .empty());
}

Description described(const std::string& formula) {
    return parseDescription(
        "inputs: {x: 'f64[M, N]', z: 'f64[M, N]', w: 'f64[N, 3]', i: 'i64[M, N]', l: 'list f64[K, N]', n: 'i64[3]'}\n"
        "compute: |\n  y = " +
        formula + "\noutputs: [y]\nsample: {M: 6, N: 8, K: [2, 0, 3], i: {min: -1, max: 8}, n: {values: [1, 0, 4]}}");
}

bool hasGradient(const Program& program) {
    const std::vector<Buffer>& buffers = program.ir().buffers;
    const auto isFloatInput = [](const Buffer& b) {
        return b.role == Buffer::Role::Input &&
               std::ranges::all_of(b.types, [](DataType type) { return isFloat(type); });
    };
    return std::ranges::count(buffers, Buffer::Role::InPlace, &Buffer::role) == 0 &&
           std::ranges::any_of(buffers, isFloatInput);
}

std::optional<Description> inDoubles(std::string yaml) {
    yaml = std::regex_replace(yaml, std::regex(R"(\b(b?f(16|32|64|8\w+)\|)*b?f(16|32|64|8\w+)\b)"), "f64");
    yaml = std::regex_replace(yaml, std::regex(R"(\.(float|half|bfloat16)\(\))"), ".double()");
    // A tensor that may hold integers has no gradient.
    if (yaml.find("f64|") != std::string::npos || yaml.find("|f64") != std::string::npos)
        return std::nullopt;
    try {
        return parseDescription(yaml);
    } catch (const Error&) { // It rounds stochastically, or looks at bits.
        return std::nullopt;
    }
}

} // namespace

TEST_CASE("each rule agrees with finite differences, and its kernel with the reference") {
    const std::string formula = GENERATE(
        "sin(x) * cos(z) + tan(x / 2) + asin(x / 3) * acos(z / 3) + atan(x) + atan2(x, z) + copysign(x, z)",
        "sinh(x) * cosh(z) + tanh(x) + asinh(x) + acosh(z + 4) * atanh(x / 3) + erf(x) * erfc(z) + x % (z + 3)",
        "exp2(x) + expm1(z) + log2(x + 3) * log10(z + 3) + log1p(x + 2) + (x + 3) ** z + rsqrt(x + 3)",
        "gelu(x) + silu(z) + mish(x) + softplus(z) + elu(x) + logsigmoid(x) + lerp(x, z, x) + minimum(x, z)",
        "x.var(1) * x.logsumexp(1) + x.softmax(1).amax(1) + z.prod(1) + x.norm(dim=1) + z.min(1).values",
        "cat([x[1::2].flip(1), z.roll(3, 1), pad(x[:2, :5], (1, 2))]) * x[0]",
        "x.repeat(2, 1) * z.repeat_interleave(2, 0)", "x.unfold(1, 3, 2).square()",
        "conv1d(x[None], z.reshape(2, 6, 4), stride=2, padding=1) + max_pool1d(x[None, :2], 2)",
        "(x.reshape(2, 3, 8) @ w).square() + (w.T @ z.reshape(2, 8, 3))", "softmax(x @ z.T, -1) @ x",
        "gather(x, 1, i) * gather(z, 1, i[:, 0, None]) + x[i[:, 0]]",
        "gather(x, 1, i[:4, 0, None]) * gather(z, 1, i[None, 0, 0, None])", "sort(x, 1).values * topk(z, 1).values",
        "scatter_add(x, 1, i, z) * scatter(x, 1, i[:, 0, None], z)",
        "scatter_reduce(x, 1, i, z, 'amax') + scatter_reduce(x, 1, i, z, 'prod') + scatter_reduce(x, 1, i, z, 'mean')",
        "x.cumsum(1) * z.cumprod(0) + x.cummax(1).values + z.logcumsumexp(1) + linear_scan(x, z, 1)",
        "dropout(x, 0.5, seed=3)", "cat(l @ w).square()", "l * x[0] + stack(l.sum(0)).sum(0)", "x[:3].unbind(0) * l",
        "x.split(l.size(0)) * l", "cat(tanh(x.split(n) @ w) * z[:3, :3].unbind(0))");
    CAPTURE(formula);
    const Description description = described(formula);
    CHECK(checkSlope(description));
    checkKernel(description, cpu());
}

TEST_CASE("the gradients of random programs agree with finite differences", "[random]") {
    int smooth = 0;
    const std::vector<std::uint64_t> seeds = randomSeeds(200);
    for (const std::uint64_t seed : seeds) {
        const std::optional<Description> description = inDoubles(randomProgram(seed, 200).yaml);
        INFO("seed " << seed << '\n' << randomProgram(seed, 200).yaml);
        if (description && hasGradient(description->program))
            smooth += checkSlope(*description);
    }
    CHECK(smooth >= std::ssize(seeds) / 8);
}

TEST_CASE("the backward kernels of random programs agree with the reference", "[random]") {
    for (const std::uint64_t seed : randomSeeds(16)) {
        const RandomProgram random = randomProgram(seed, 2000);
        INFO("seed " << seed << '\n' << random.yaml);
        if (hasGradient(random.description.program))
            CHECK_NOTHROW(checkKernel(random.description, seed % 2 == 0 ? cpu() : emulate()));
    }
}

TEST_CASE("what has no gradient is refused") {
    const Program program = described("x * z").program;
    CHECK_THROWS_WITH(gradient(program, {"i"}), Catch::Contains("'i' is not a float tensor input"));
    CHECK_THROWS_WITH(gradient(program, {"x", "x"}), Catch::Contains("twice"));
    CHECK_THROWS_WITH(gradient(gradient(program)), Catch::Contains("second derivatives"));
    CHECK_THROWS_WITH(gradient(Program::parse("inputs: {x: 'f32[N]'}\ncompute: x += 1\noutputs: [x]")),
                      Catch::Contains("in place"));
}
} // namespace tileroll::test
