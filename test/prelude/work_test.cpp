// Moving data, working together, and the rules that the emulator holds a kernel to.
#include "prelude/harness.hpp"

#include <fmt/ranges.h>

#include <numeric>
#include <random>

namespace tileroll::testing {
namespace {

using Catch::Contains;

/// A kernel, its inputs, and what it must leave in a buffer of zeros.
struct Trial {
    std::string body;
    std::vector<Bytes> inputs;
    Bytes right;
    int workgroups = 1;
};

Kernels kernelsFor(const Target& target, const std::vector<Trial>& trials) {
    Kernels kernels(target);
    for (std::size_t n = 0; n < trials.size(); ++n)
        kernels.add(fmt::format("trial{}", n), trials[n].body);
    return kernels;
}

void checkAll(const Target& target, const std::vector<Trial>& trials) {
    Kernels kernels = kernelsFor(target, trials);
    for (std::size_t n = 0; n < trials.size(); ++n) {
        INFO(kernels.machine().architecture << ": " << trials[n].body);
        std::vector<Bytes> buffers = trials[n].inputs;
        buffers.emplace(buffers.begin(), trials[n].right.size());
        CHECK((kernels.run(fmt::format("trial{}", n), buffers, trials[n].workgroups) == trials[n].right));
    }
}

Bytes randomBytes(std::size_t count) {
    std::mt19937 random(count);
    Bytes bytes(count);
    for (std::byte& byte : bytes)
        byte = static_cast<std::byte>(1 + random() % 63); // Never part of a NaN.
    return bytes;
}

std::string onFirstItem(std::string_view type, std::string_view work) {
    return fmt::format(
        "{0}* out = global_pointer<{0}>(buffer[0]); const {0}* in = global_pointer<const {0}>(buffer[1]);\n"
        "if (item == 0) {{ {1} }}",
        type, work);
}

/// Each way of making a vector from the lanes of others.
Trial permutations(std::string_view type, int size, int lanes) {
    Trial trial{"", {randomBytes(2 * lanes * size)}, {}};
    std::string work = fmt::format("auto a = load<{0}>(in), b = load<{0}>(in + {0});", lanes);
    const auto add = [&](const std::string& store, const std::vector<int>& from) {
        work +=
            fmt::format(fmt::runtime(store), fmt::format("out + {}", trial.right.size() / size), fmt::join(from, ", "));
        for (const int lane : from)
            trial.right.insert(trial.right.end(), &trial.inputs[0][lane * size], &trial.inputs[0][lane * size] + size);
    };
    std::mt19937 random(lanes);
    const auto anyLanes = [&](int count) {
        std::vector<int> from(count);
        std::ranges::generate(from, [&] { return random() % (2 * lanes); });
        return from;
    };
    if (lanes < 64)
        add("store({}, permute<{}>(a, b));", anyLanes(2 * lanes));
    add("store_streaming({}, permute<{}>(a, b));", anyLanes(lanes));
    add(fmt::format("store({{}}, select(iota<{0}>() < splat<{0}>({0}), splat<{0}>(extract<1>(b)), a));", lanes),
        std::vector(lanes, lanes + 1));
    add("store({}, pack(extract<1>(a), load_coherent(in)));", {1, 0});
    trial.body = onFirstItem(type, work);
    return trial;
}

Trial partialAccesses(std::string_view type, int size, int lanes) {
    const Bytes input = randomBytes(lanes * size);
    const std::array<std::int64_t, 5> bounds{-(1LL << 32) + 1, 1, lanes - 1, lanes, 1LL << 32};
    Bytes right;
    for (const std::int64_t begin : bounds)
        for (const std::int64_t end : bounds)
            for (int i = 0; i < 2 * lanes * size; ++i)
                right.push_back(i / size % lanes >= begin && i / size % lanes < end ? input[i % input.size()]
                                                                                    : std::byte{});
    const std::string work = fmt::format(R"(const i64* bounds = global_pointer<const i64>(buffer[2]);
        for (int i = 0; i < 25; ++i, out += 2 * {0}) {{
            const i64 begin = load(bounds + i / 5), end = load(bounds + i % 5);
            prefetch(in + end);
            store(out, load<{0}>(in, begin, end));
            store(out + {0}, load<{0}>(in), begin, end);
        }})",
                                         lanes);
    return {onFirstItem(type, work), {input, bytesOf(std::vector(bounds.begin(), bounds.end()))}, right};
}

Trial indices() {
    const std::vector<std::int64_t> starts{0, 0, 3, 4, 4, 4, 9, 10};
    return {onFirstItem("i64", R"(for (i64 position = 0; likely(position < 12); ++position)
                store(out++, find_segment(in, 8, position, index_max(0, index_min(position - 3, 2))));
            store(out++, divide(0x7fffffff, i32(0x92492493), 3));
            store(out++, remainder(0x7ffffffffffffffeLL, 7, i64(0x924924924924924a), 3));
            store(out++, index_floor_div(-7, 2) * 10 + index_mod(-7, 2));
            store(out++, cast<i64>(infinity<f64>()) + cast<i64>(not_a_number<f32>()));
            store(out, atomic_add(out + 1, 5) + 1);
            fence();)"),
            {bytesOf(starts)},
            bytesOf<std::int64_t>(
                {1, 1, 1, 2, 5, 5, 5, 5, 5, 6, 7, 7, 0x7fffffff / 7, (INT64_MAX - 1) % 7, -39, INT64_MAX, 1, 5})};
}

std::vector<Trial> movements(const std::vector<int>& widths) {
    std::vector<Trial> trials{indices()};
    for (const auto& [type, size] : {std::pair{"u8", 1}, {"bf16", 2}, {"f32", 4}, {"f64", 8}})
        for (const int lanes : widths)
            trials.insert(trials.end(), {permutations(type, size, lanes), partialAccesses(type, size, lanes)});
    return trials;
}

/// Sums 1 to 128 through shuffles and shared memory, in each of three workgroups.
Trial sum(int waveSize) {
    return {fmt::format(R"(SHARED(f64, sums, 128 / {0});
        f64 sum = workitem() + 1;
        for (int mask = 1; mask < {0}; mask *= 2)
            sum += shuffle_xor(sum, mask);
        store(sums + uniform(workitem() / {0}), sum);
        barrier();
        for (int wave = 0; wave < 128 / {0}; ++wave)
            if (workitem() == 77)
                atomic_add(global_pointer<i64>(buffer[0]), cast<i64>(load(sums + wave)));)",
                        waveSize),
            {},
            bytesOf<std::int64_t>({3 * 128 * 129 / 2}),
            3};
}

struct Instruction {
    std::string_view name, operand, sum;
    int columns, depth;
    /// The places of a lane's value `v` in A, B and D, as C++ of `lane`.
    std::string_view ofA, ofB, ofD;
};

/// A times B plus 1, by the first wave, with A and B in row-major order.
Trial product(const Instruction& instruction, int waveSize) {
    const auto [name, operand, sum, columns, depth, ofA, ofB, ofD] = instruction;
    std::vector<std::int32_t> a(16 * depth), b(depth * columns), d(16 * columns, 1);
    std::mt19937 random(depth);
    for (auto* matrix : {&a, &b})
        std::ranges::generate(*matrix, [&] { return static_cast<int>(random() % 41) - 20; });
    for (int i = 0; i < 16 * columns; ++i)
        for (int k = 0; k < depth; ++k)
            d[i] += a[i / columns * depth + k] * b[k * columns + i % columns];
    const auto fragment = [&, type = operand](int input, std::size_t values, std::string_view place) {
        std::vector<std::string> loads;
        for (std::size_t v = 0; v < values; ++v)
            loads.push_back(fmt::format("x{}({})", input, v));
        return fmt::format("const auto x{0} = [&](int v) {{ return cast<{1}>(load(global_pointer<const "
                           "i32>(buffer[{0}]) + {2})); }};\n"
                           "const auto fragment{0} = {3}({4});\n",
                           input, type, place, values > 1 ? "pack" : "", fmt::join(loads, ", "));
    };
    return {fmt::format(R"(if (item >= {0}) return;
        const int lane = workitem();
        {1}{2}const auto d = cast<i32>({3}(fragment1, fragment2, splat<4>({4}(1))));
        for (int v = 0; v < 4; ++v) store(global_pointer<i32>(buffer[0]) + {5}, d[v]);)",
                        waveSize, fragment(1, a.size() / waveSize, ofA), fragment(2, b.size() / waveSize, ofB), name,
                        sum, ofD),
            {bytesOf(a), bytesOf(b)},
            bytesOf(d)};
}

std::vector<Trial> cooperation(const Machine& machine) {
    std::vector<Instruction> instructions;
    const auto addMfma = [&](std::string_view name, std::string_view operand, int depth, std::string_view ofA,
                             std::string_view ofB) {
        instructions.push_back({name, operand, operand == "i8" ? "i32" : "f32", 16, depth, ofA, ofB,
                                "(lane / 16 * 4 + v) * 16 + lane % 16"});
    };
    const std::string_view ofA = "lane % 16 * 16 + lane / 16 * 4 + v", ofB = "(lane / 16 * 4 + v) * 16 + lane % 16";
    if (machine.architecture == "gfx90a" || machine.architecture == "gfx942") {
        addMfma("mfma_16x16x16", "f16", 16, ofA, ofB);
        addMfma("mfma_16x16x16", "bf16", 16, ofA, ofB);
        addMfma("mfma_16x16x4", "f32", 4, "lane % 16 * 4 + lane / 16", "lane");
        if (machine.architecture == "gfx90a")
            addMfma("mfma_16x16x16", "i8", 16, ofA, ofB);
        else
            addMfma("mfma_16x16x32", "i8", 32, "lane % 16 * 32 + lane / 16 * 8 + v",
                    "(lane / 16 * 8 + v) * 16 + lane % 16");
    } else if (machine.vendor == Machine::Vendor::Nvidia && machine.architecture != "sm_75") {
        for (const std::string_view operand : {"f16", "bf16"})
            instructions.push_back({"mma_16x8x16", operand, "f32", 8, 16,
                                    "(lane / 4 + (v & 2) * 4) * 16 + lane % 4 * 2 + (v & 1) + (v & 4) * 2",
                                    "(lane % 4 * 2 + (v & 1) + (v & 2) * 4) * 8 + lane / 4",
                                    "(lane / 4 + (v & 2) * 4) * 8 + lane % 4 * 2 + (v & 1)"});
    }
    std::vector<Trial> trials{sum(machine.waveSize)};
    for (const Instruction& instruction : instructions)
        trials.push_back(product(instruction, machine.waveSize));
    return trials;
}

} // namespace

TEST_CASE("a source has the pieces that its kernels use and no others") {
    const Target target = Target::named("nvidia", "sm_90");
    const std::string source = withPrelude(target, machineFor(target),
                                           "// tanh\nbf16 f(f32 x) { return cast<bf16>(x); }\nEXPORT_KERNEL(f, A)\n");
    CHECK_THAT(source, Contains("cvt.rn.bf16x2.f32") && Contains("struct bf16"));
    CHECK_THAT(source,
               !Contains("struct f16") && !Contains("(tanh)") && !Contains("EXPORT_KERNEL") && !Contains("#include"));
    for (const char* name : {"load", "f8e4m3", "Vec", "KERNEL", "WAVE_SIZE", "emulator", "mfma_16x16x4"})
        CHECK(isReservedName(name));
    CHECK_FALSE(isReservedName("weights"));
}

TEST_CASE("vectors are moved, permuted and cut short") {
    checkAll(Target::named("cpu"), movements({2, 8, 32}));
    checkAll(Target::named("emulate"), movements({2, 8}));
}

TEST_CASE("vectors are moved at every width", "[.thorough][skippable]") {
    const std::vector<Trial> trials = test::sliceOf(movements({2, 4, 8, 16, 32, 64}));
    checkAll(Target::named("cpu"), trials);
    checkAll(Target::named("emulate"), trials);
    onRealGpu([&](const Target& gpu) { checkAll(gpu, trials); });
}

TEST_CASE("work-items work together") {
    for (const char* architecture : {"gfx90a", "gfx942", "sm_90"}) {
        const Target target = Target::named("emulate", architecture);
        checkAll(target, cooperation(machineFor(target)));
    }
}

TEST_CASE("vectors are moved, and work-items work together, on a GPU", "[skippable]") {
    onRealGpu([](const Target& gpu) {
        checkAll(gpu, movements({2, 8}));
        checkAll(gpu, cooperation(machineFor(backendFor(gpu)->target())));
    });
}

TEST_CASE("moving and working together compile for the GPUs, without scratch memory", "[skippable]") {
    forEachGpuCompiler([](const Target& target) {
        std::vector<Trial> trials = cooperation(machineFor(target));
        std::ranges::copy(movements({8}), std::back_inserter(trials));
        const Binary binary = kernelsFor(target, trials).compile();
        CHECK(binary.resources.size() == trials.size());
        for (const auto& [name, resources] : binary.resources)
            CHECK(resources.scratchBytes == 0);
    });
}

TEST_CASE("the emulator refuses what a GPU might get wrong") {
    const std::vector<std::pair<std::string, std::string>> faults{
        {"store(tile + me, me); store(out + me, load(tile + (me ^ 1)));", "a race"},
        {"store(tile + me, me); barrier(); store(out + me, load(tile + 127 - me)); store(tile + me, 0);", "a race"},
        {"store(tile, me);", "a race"},
        {"if (me == 5) store(tile + 128, 0);", "work-item 5 stores 4 bytes"},
        {"store(out + me, load(tile + me - 1));", "byte -4 of a shared array of 512"},
        {"store(out + me + workgroup(), 0);", "workgroup 1, work-item 127 stores"},
        {"store(out + me, load(out + me - 1));", "out of bounds"},
        {"store(global_pointer<i32>(buffer[1]) + me, 0);", "read-only"},
        {"if (me == 0) store(out, load<4>(out + 2));", "not aligned to 16"},
        {"if (me < 64) barrier();", "has ended, but work-item 0 waits at the barrier"},
        {"if (me < 3) barrier();\nelse barrier();", "but work-item 0 waits at the barrier"},
        {"if (me != 9) store(out + me, shuffle_xor(me, 1));", "work-item 9 has ended"},
        {"store(out + me, uniform(me / 32));", "work-item 32 differs"},
        {"SHARED(u8, more, 65536);", "65536 bytes of shared memory"},
    };
    const std::string start = "SHARED(i32, tile, 128); i32 me = workitem(), *out = global_pointer<i32>(buffer[0]);\n";
    Kernels kernels(Target::named("emulate"));
    for (std::size_t n = 0; n < faults.size(); ++n)
        kernels.add(fmt::format("fault{}", n), start + faults[n].first);
    kernels.add("stale",
                start + "i32 own[1]; store(own, load(tile + me)); store(out + me, load(own)); store(tile + me, 1);");

    const std::vector<Bytes> buffers(2, Bytes(512));
    for (std::size_t n = 0; n < faults.size(); ++n) {
        const std::string name = fmt::format("fault{}", n);
        CHECK_THROWS_WITH(kernels.run(name, buffers, 2), Contains("kernel " + name) && Contains(faults[n].second));
    }
    CHECK((kernels.run("stale", buffers, 2) == Bytes(512, std::byte{0xff})));
}

} // namespace tileroll::testing
