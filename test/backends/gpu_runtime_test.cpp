#include "backends/gpu_stand_in.hpp"
#include "backends/sandbox.hpp"
#include "runtime/backend.hpp"

#include <tileroll/error.hpp>

#include <catch2/catch.hpp>

#include <cstring>
#include <dlfcn.h>
#include <thread>
#include <utility>

using namespace tileroll;
using Catch::Contains;
using Kind = Target::Kind;
using Calls = std::vector<std::string>;

namespace {

template <class Function>
Function* fromStandIn(const char* name) {
    return reinterpret_cast<Function*>(dlsym(dlopen(GPU_STAND_IN, RTLD_NOW), name));
}

/// Both vendors' libraries are the stand-in, and the application has device 0 current.
struct Gpus {
    Gpus() {
        state = {};
        current = 0;
    }
    Calls takeCalls() { return std::exchange(state.calls, {}); }

    ScopedVariable hip{"TILEROLL_HIP", GPU_STAND_IN};
    ScopedVariable cuda{"TILEROLL_CUDA", GPU_STAND_IN};
    StandIn& state = *fromStandIn<decltype(standInState)>("standInState")();
    int& current = *fromStandIn<decltype(standInCurrent)>("standInCurrent")();
};

const long long argument = 42;
void* const stream = const_cast<long long*>(&argument);
const Dispatch dispatch{
    .workgroups = 7, .workgroupSize = 128, .arguments = std::as_bytes(std::span(&argument, 1)), .stream = stream};

Target secondGpu(Kind kind) {
    return {.kind = kind, .device = 1};
}

std::string environmentErrorOf(const std::function<void()>& work) {
    try {
        work();
    } catch (const EnvironmentError& error) {
        return error.what();
    }
    return "no error";
}

} // namespace

TEST_CASE_METHOD(Gpus, "an empty architecture is the device's own") {
    CHECK(backendFor({Kind::Amd})->target().architecture == "gfx90a");
    CHECK(backendFor(secondGpu(Kind::Amd))->target().architecture == "gfx1100");
    CHECK(backendFor({Kind::Nvidia})->target().architecture == "sm_90");
    CHECK(backendFor(secondGpu(Kind::Nvidia))->target().architecture == "sm_86");
    CHECK(backendFor({Kind::Nvidia, "sm_80"})->target().architecture == "sm_80");
    state.capabilityMajor = 3;
    CHECK_THAT(environmentErrorOf([] { backendFor({Kind::Nvidia}); }), Contains("Stand-in is not supported"));
}

TEST_CASE_METHOD(Gpus, "auto is a GPU if there is one") {
    CHECK(Target::named("auto").kind == Kind::Amd);
    const ScopedVariable noHip("TILEROLL_HIP", "/absent/libamdhip64.so");
    CHECK(Target::named("auto").kind == Kind::Nvidia);
    state.devices = 0;
    CHECK(Target::named("auto").kind == Kind::Cpu);
}

TEST_CASE_METHOD(Gpus, "a launch is one call, on its own device, and the caller's device stays current") {
    const Kind kind = GENERATE(Kind::Amd, Kind::Nvidia);
    auto entry = backendFor(secondGpu(kind))->load({"image"})->entry("k");
    CHECK(entry->residentWorkgroups(256) == 80);
    CHECK(entry->residentWorkgroups(128) == 160);
    CHECK(takeCalls() == Calls{"loadModule@1", "findFunction@1", "occupancy@1", "occupancy@1"});

    entry->residentWorkgroups(128);
    entry->launch(dispatch);
    CHECK(takeCalls() == Calls{"launch@1"});
    CHECK(state.launched.workgroups == 7);
    CHECK(state.launched.workgroupSize == 128);
    CHECK(state.launched.stream == stream);
    CHECK(state.launched.firstArgument == 42);

    entry.reset();
    CHECK(takeCalls() == Calls{"waitForDevice@1", "unloadModule@1"});
    CHECK(current == 0);
}

TEST_CASE_METHOD(Gpus, "a thread with no CUDA context is left with none") {
    current = -1;
    backendFor({Kind::Nvidia})->load({"image"})->entry("k")->launch(dispatch);
    CHECK(current == -1);
    CHECK(state.live == 0);
}

TEST_CASE_METHOD(Gpus, "threads launch on two devices at once") {
    const Kind kind = GENERATE(Kind::Amd, Kind::Nvidia);
    const std::shared_ptr<Backend> backends[] = {backendFor({kind}), backendFor(secondGpu(kind))};
    {
        std::vector<std::jthread> threads;
        for (int thread = 0; thread < 4; ++thread)
            threads.emplace_back([&backend = *backends[thread % 2]] {
                const auto entry = backend.load({"image"})->entry("k");
                for (int launch = 0; launch < 50; ++launch)
                    entry->launch(dispatch);
            });
    }
    CHECK(std::ranges::count(state.calls, "launch@0") == 100);
    CHECK(std::ranges::count(state.calls, "launch@1") == 100);
    CHECK(state.live == 0);
}

TEST_CASE_METHOD(Gpus, "GPU memory is filled on the stream, and freed only when the device is idle") {
    const Kind kind = GENERATE(Kind::Amd, Kind::Nvidia);
    auto backend = backendFor(secondGpu(kind));
    auto memory = backend->allocate(8);
    char* bytes = static_cast<char*>(memory.get());
    takeCalls();
    backend->upload(bytes, "abcd", 4, stream);
    CHECK(state.uploadStream == stream);
    CHECK(takeCalls() == Calls{"upload@1", "waitForStream@1"});

    std::string result(8, '?');
    backend->copy(bytes + 4, bytes, 4);
    backend->zero(bytes + 1, 2);
    backend->download(result.data(), bytes, 8);
    CHECK(result == std::string("a\0\0dabcd", 8));
    CHECK(takeCalls() == Calls{"copy@1", "fill@1", "download@1", "waitForStream@1"});
    CHECK(backend->allocate(0) != nullptr);
    CHECK(backend->memory().free == 3);
    CHECK(backend->memory().total == 5);

    state.capturing = true;
    CHECK_THROWS_WITH(backend->upload(bytes, "abcd", 4, stream), Contains("captured"));

    backend.reset();
    takeCalls();
    memory.reset();
    CHECK(takeCalls() == Calls{"waitForDevice@1", "free@1"});
}

TEST_CASE_METHOD(Gpus, "what is sent is not waited for, and is kept until its copy is done") {
    auto backend = backendFor(secondGpu(GENERATE(Kind::Amd, Kind::Nvidia)));
    std::byte memory[3];
    const std::vector bytes(3, std::byte{7});
    backend->send(memory, bytes, stream);
    CHECK(takeCalls() == Calls{"createEvent@1", "upload@1", "recordEvent@1"});
    CHECK(state.uploadStream == stream);
    const void* const first = state.uploadSource;
    backend->send(memory, std::vector(3, std::byte{8}), stream);
    CHECK(std::memcmp(first, bytes.data(), 3) == 0);

    for (int more = 0; more < 1000; ++more)
        backend->send(memory, bytes, stream);
    CHECK(state.live < 500);
    backend.reset();
    CHECK(std::ranges::count(state.calls, "waitForEvent@1") == 1002);
    CHECK(state.live == 0);
}

TEST_CASE_METHOD(Gpus, "a Radeon's multiprocessor has the shared memory of two compute units") {
    // HIP divides 64 KiB by what a workgroup takes.
    state.mostResident = 2;
    const auto resident = [](const Target& target, int registers) {
        const Binary binary{"image", {{"k", {.registers = registers, .sharedBytes = 30'000}}}};
        return backendFor(target)->load(binary)->entry("k")->residentWorkgroups(256);
    };
    CHECK(resident(secondGpu(Kind::Amd), 64) == 4 * 10);
    CHECK(resident(secondGpu(Kind::Amd), 150) == 3 * 10);
    CHECK(resident(secondGpu(Kind::Amd), 256) == 2 * 10);
    CHECK(resident({Kind::Amd}, 64) == 2 * 10);
    CHECK(resident({Kind::Nvidia}, 64) == 2 * 10);
}

TEST_CASE_METHOD(Gpus, "nothing is released if the device cannot be waited for, as during a capture") {
    const Kind kind = GENERATE(Kind::Amd, Kind::Nvidia);
    auto module = backendFor({kind})->load({"image"});
    takeCalls();
    state.failures["waitForDevice"] = 900;
    module.reset();
    CHECK(takeCalls() == Calls{"waitForDevice@0"});
    if (kind == Kind::Amd)
        CHECK(state.lastError == 0);
}

TEST_CASE_METHOD(Gpus, "a launch that ROCm 5.2 would leave out of a graph is refused") {
    const auto recent = backendFor({Kind::Amd})->load({"image"})->entry("k");
    state.hipVersion = 50'221'153;
    const auto old = backendFor({Kind::Amd})->load({"image"})->entry("k");
    takeCalls();
    old->launch(dispatch);
    state.capturing = true;
    recent->launch(dispatch);
    CHECK_THAT(environmentErrorOf([&] { old->launch(dispatch); }), Contains("cannot capture"));
    CHECK(takeCalls() == Calls{"launch@0", "launch@0"});
}

TEST_CASE_METHOD(Gpus, "time is taken between two events") {
    const auto backend = backendFor(secondGpu(GENERATE(Kind::Amd, Kind::Nvidia)));
    CHECK(backend->time([&] { backend->memory(); }) == 0.25);
    CHECK(takeCalls() == Calls{"createEvent@1", "createEvent@1", "recordEvent@1", "memoryInfo@1", "recordEvent@1",
                               "waitForEvent@1", "destroyEvent@1", "destroyEvent@1"});
}

TEST_CASE_METHOD(Gpus, "any call may fail, and nothing leaks") {
    const Kind kind = GENERATE(Kind::Amd, Kind::Nvidia);
    const std::string failing = GENERATE("loadModule", "findFunction", "occupancy", "allocate", "upload", "fill",
                                         "createEvent", "recordEvent", "launch", "waitForEvent", "waitForStream");
    CAPTURE(failing);
    state.failures[failing] = 719;
    const auto everything = [&] {
        const auto backend = backendFor(secondGpu(kind));
        const auto entry = backend->load({"image"})->entry("k");
        entry->residentWorkgroups(64);
        const auto memory = backend->allocate(4);
        backend->upload(memory.get(), "abc", 4);
        backend->send(memory.get(), std::vector<std::byte>(4), nullptr);
        backend->zero(memory.get(), 4);
        backend->time([&] { entry->launch(dispatch); });
        backend->synchronize();
    };
    CHECK_THAT(environmentErrorOf(everything), Contains("StandInError (719)"));
    // But for a copy that may still be running.
    CHECK(state.live == (failing == "waitForEvent" ? 1 : 0));
    CHECK(current == 0);
    if (kind == Kind::Amd)
        CHECK(state.lastError == 0);
}

TEST_CASE_METHOD(Gpus, "a grid that a GPU cannot have is never sent") {
    const auto entry = backendFor({GENERATE(Kind::Amd, Kind::Nvidia)})->load({"image"})->entry("k");
    Dispatch bad = dispatch;
    bad.workgroups = GENERATE(0, 1 << 25);
    CHECK_THROWS_AS(entry->launch(bad), InternalError);
    CHECK(state.launched.workgroupSize == 0);
}

TEST_CASE_METHOD(Gpus, "what the machine lacks is named") {
    const Kind kind = GENERATE(Kind::Amd, Kind::Nvidia);
    const char* variable = kind == Kind::Amd ? "TILEROLL_HIP" : "TILEROLL_CUDA";
    const auto open = [&] { backendFor({kind}); };
    CHECK_THAT(environmentErrorOf([&] { backendFor({.kind = kind, .device = 2}); }), Contains("numbered 0 to 1"));

    state.failures["loadModule"] = 209;
    CHECK_THAT(environmentErrorOf([&] { backendFor({kind})->load({"image"}); }), Contains("another architecture"));

    state.devices = 0;
    CHECK_THAT(environmentErrorOf(open), Contains("no usable"));

    const ScopedVariable otherLibrary(variable, "libm.so.6");
    CHECK_THAT(environmentErrorOf(open), Contains("has no function"));

    const ScopedVariable noLibrary(variable, "/absent/library.so");
    CHECK_THAT(environmentErrorOf(open), Contains(variable));
}
