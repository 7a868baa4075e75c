// More of them: TILEROLL_RANDOM_FIRST=1000 TILEROLL_RANDOM_COUNT=500 build/test/test_programs "[random]"
#include "reference/reference.hpp"
#include "support/random_program.hpp"
#include "support/run.hpp"
#include "support/small_caches.hpp"

#include <catch2/catch.hpp>
#include <fmt/format.h>

#include <cstring>

namespace tileroll::test {
namespace {

/// Some programs get the code of large tensors: size classes, and what outgrowing the caches brings.
CompileOptions optionsFor(const RandomProgram& random, const Target& target) {
    CompileOptions options{
        .target = target, .schedule = random.description.program.schedule(), .lazy = true, .verify = true};
    if (random.seed % 5 < 2)
        options.schedule->sizeClasses = 1;
    return random.seed % 7 < 3 ? withSmallCaches(options) : options;
}

bool isTrue(const TensorView& flag) {
    return integersOf(flag) == Integers{1};
}

/// With one more output, `same`, which is true if a value that is computed along rows and along columns finds its own
/// maxima. Nothing if the program has no float output that can be reduced so, and is not empty.
std::optional<RandomProgram> withProbe(const RandomProgram& random) {
    for (const Buffer& buffer : random.description.program.ir().buffers) {
        if (buffer.role != Buffer::Role::Output || !isFloat(buffer.types.front()))
            continue;
        std::string yaml = random.yaml;
        yaml.replace(yaml.find("outputs: ["), std::strlen("outputs: ["),
                     fmt::format("  v = {0} * 0.3 + {0}.amax(-1, keepdim=True)\n"
                                 "  same = ((v == v.amax(0, keepdim=True)) | (v != v)).any(0).all()\n"
                                 "  same = same & ((v == v.amax(-1, keepdim=True)) | (v != v)).any(-1).all()\n"
                                 "outputs: [same, ",
                                 buffer.name));
        try {
            RandomProgram probed{yaml, parseDescription(yaml), random.seed};
            const HostArguments expected = reference::run(probed.description.program.ir(), probed.arguments());
            if (std::ranges::all_of(expected.tensors.at("same"), isTrue))
                return probed;
        } catch (const Error&) { // An axis is part of a *S.
            continue;
        }
    }
    return std::nullopt;
}

} // namespace

TEST_CASE("random programs agree with the reference", "[random]") {
    const auto checkOn = [](const std::vector<Target>& targets) {
        for (const std::uint64_t seed : randomSeeds(20)) {
            const RandomProgram random = randomProgram(seed, seed % 3 == 0 ? 20000 : 2000);
            const Target& target = targets[seed % targets.size()];
            INFO("seed " << seed << ' ' << target.architecture << '\n' << random.toString());
            std::string faults;
            CHECK_NOTHROW(
                faults = faultsOf(Kernel(random.description.program, optionsFor(random, target)), random.arguments()));
            CHECK(faults == std::string());
        }
    };
    SECTION("cpu") {
        checkOn({cpu()});
    }
    SECTION("emulate") {
        checkOn({emulate("gfx90a"), emulate("gfx1100"), emulate("sm_90"), emulate("gfx942")});
    }
}

TEST_CASE("in random programs a value has the same bits wherever it is computed", "[random]") {
    int probed = 0;
    for (const std::uint64_t seed : randomSeeds(16)) {
        const std::optional<RandomProgram> random = withProbe(randomProgram(seed, 2000));
        if (!random)
            continue;
        ++probed;
        INFO("seed " << seed << '\n' << random->toString());
        const Target target = seed % 2 == 0 ? cpu() : emulate();
        const Outcome outcome =
            run(Kernel(random->description.program, optionsFor(*random, target)), random->arguments());
        for (const TensorView& same : outcome.arguments.tensors.at("same"))
            CHECK(isTrue(same));
    }
    CHECK(probed > 0);
}

} // namespace tileroll::test
