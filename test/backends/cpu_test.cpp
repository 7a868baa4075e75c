#include "backends/sandbox.hpp"
#include "runtime/backend.hpp"
#include "runtime/host_compiler.hpp"

#include <tileroll/error.hpp>

#include <catch2/catch.hpp>

#include <cfenv>
#include <fstream>
#include <pthread.h>
#include <set>
#include <sys/wait.h>
#include <unistd.h>

using namespace tileroll;
using Catch::Contains;

namespace {

const std::string source = R"(
struct Arguments { long long* visits; unsigned long* threads; float* values; };
extern "C" unsigned long pthread_self();
extern "C" float expf(float);
extern "C" void visit(const Arguments* a, long long workgroup, long long workgroups) {
    a->visits[workgroup] += workgroups;
    a->threads[workgroup] = pthread_self();
}
extern "C" void compute(const Arguments* a, long long, long long) {
    float* v = a->values;
    v[0] = v[0] * 0.5f;
    v[1] = v[1] * v[1] + v[2];
    v[3] = expf(v[3]);
}
extern "C" void deep(const Arguments* a, long long, long long) {
    volatile char tile[1 << 20];
    for (int i = 0; i < 1 << 20; i += 1024) tile[i] = 1;
    for (int i = 0; i < 1 << 20; i += 1024) a->visits[0] += tile[i];
}
)";

/// The buffers of `source`'s kernels.
struct Run {
    explicit Run(std::size_t workgroups) : visits(workgroups), threads(workgroups) {}

    void launch(const std::string& entry, int mostThreads = 0, std::int64_t work = 1 << 30) {
        static const auto module = backendFor({})->load(backendFor({})->compile(source));
        const void* arguments[] = {visits.data(), threads.data(), values.data()};
        module->entry(entry)->launch({.workgroups = std::ssize(visits),
                                      .arguments = std::as_bytes(std::span(arguments)),
                                      .threads = mostThreads,
                                      .work = work});
    }
    bool visitedEachOnce() const { return std::ranges::count(visits, std::ssize(visits)) == std::ssize(visits); }
    std::size_t threadsUsed() const { return std::set(threads.begin(), threads.end()).size(); }

    std::vector<long long> visits;
    std::vector<unsigned long> threads;
    std::vector<float> values;
};

void writeProgram(const std::filesystem::path& path, const std::string& script) {
    std::ofstream(path) << "#!/bin/sh\n" << script << "\n";
    std::filesystem::permissions(path, std::filesystem::perms::owner_all);
}

} // namespace

TEST_CASE("cpu runs each workgroup once, on the threads that it is allowed") {
    const auto [workgroups, threads] =
        GENERATE(table<std::size_t, int>({{1, 3}, {2, 3}, {3, 3}, {10, 3}, {1000, 1}, {71, 70}, {500, 67}}));
    Run run(workgroups);
    run.launch("visit", threads);
    CHECK(run.visitedEachOnce());
    CHECK(run.threadsUsed() == std::min<std::size_t>(workgroups, threads));
}

TEST_CASE("cpu starts no threads for little work") {
    Run run(8);
    run.launch("visit", 3, 1000);
    CHECK(run.visitedEachOnce());
    CHECK(run.threadsUsed() == 1);
}

TEST_CASE("cpu works in a child that was forked after a parallel launch") {
    Run(4).launch("visit", 2);
    const pid_t child = fork();
    if (child == 0) {
        alarm(20);
        Run run(4);
        run.launch("visit", 2);
        _exit(run.visitedEachOnce() ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
}

TEST_CASE("cpu arithmetic ignores the caller's floating-point mode, and restores it") {
    Run run(1);
    run.values = {0x1p-140F, 1 + 0x1p-12F, -1, 0};
    run.launch("visit");
    std::fenv_t saved;
    std::fegetenv(&saved);
    std::fesetround(FE_UPWARD);
#ifdef __x86_64__
    const unsigned flushing = __builtin_ia32_stmxcsr() | 0x8040;
    __builtin_ia32_ldmxcsr(flushing);
    run.launch("compute");
    const bool restored = __builtin_ia32_stmxcsr() == flushing;
#else
    run.launch("compute");
    const bool restored = std::fegetround() == FE_UPWARD;
#endif
    std::fesetenv(&saved);
    CHECK(restored);
    // Fused or rounded upwards, the second would be larger.
    CHECK(run.values == std::vector<float>{0x1p-141F, 0x1p-11F, -1, 1});
}

TEST_CASE("a kernel gets its stack on a thread that has too little") {
    Run run(1);
    run.launch("deep");
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    pthread_t thread{};
    const auto work = [](void* pointer) {
        static_cast<Run*>(pointer)->launch("deep");
        return pointer;
    };
    REQUIRE(pthread_create(&thread, &attributes, work, &run) == 0);
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&attributes);
    CHECK(run.visits[0] == 2048);
}

TEST_CASE("libraries that are loaded together stay distinct") {
    const Binary binary = compileForHost(R"(static int count; extern "C" int next() { return ++count; })");
    std::vector<HostLibrary> libraries;
    for (int load = 0; load < 20; ++load)
        CHECK(reinterpret_cast<int (*)()>(libraries.emplace_back(binary).symbol("next"))() == 1);
    CHECK_THROWS_AS(libraries[0].symbol("absent"), InternalError);
}

TEST_CASE_METHOD(Sandbox, "the compiler starts only for new source, new options or a new version of itself") {
    const auto starts = [&] { return std::filesystem::file_size(folder / "starts"); };
    const std::string script =
        "echo >> '" + (folder / "starts").string() + "'; exec '" + hostCompilerPath() + "' \"$@\"";
    writeProgram(folder / "my c++", script);
    const ScopedVariable compiler("TILEROLL_CXX", folder / "my c++");
    CHECK(!compileForHost("int a;").cached);
    CHECK(compileForHost("int a;").cached);
    CHECK(starts() == 1);
    CHECK(!compileForHost("int b;").cached);
    CHECK(!compileForHost("int a;", {"-O1"}).cached);
    writeProgram(folder / "my c++", script + " # upgraded");
    CHECK(!compileForHost("int a;").cached);
    CHECK(starts() == 4);
}

TEST_CASE_METHOD(Sandbox, "a bad compiler is the machine's fault, and bad source is ours") {
    CHECK_THROWS_AS(compileForHost("int a = undeclared;"), InternalError);
    CHECK_THROWS_WITH(compileForHost("int a = undeclared;"), Contains("undeclared"));

    const ScopedVariable compiler("TILEROLL_CXX", folder / "c++");
    CHECK_THROWS_AS(compileForHost("int a;"), EnvironmentError);
    CHECK_THAT(backendFor({})->describe()[0].second, Contains("no program"));
    writeProgram(folder / "c++", GENERATE("echo no linker; exit 1", "exit 0", "kill -9 $$"));
    CHECK_THROWS_AS(compileForHost("int a;"), EnvironmentError);
}

TEST_CASE_METHOD(Sandbox, "the parts of a source compile side by side, into one library") {
    // Each of the two waits for the other to start.
    const std::string starts = (folder / "starts").string();
    writeProgram(folder / "c++", "echo >> '" + starts + "'; for i in $(seq 600); do [ $(wc -l < '" + starts +
                                     "') -ge 2 ] && exec '" + hostCompilerPath() +
                                     "' \"$@\"; sleep 0.05; done; exit 1");
    const ScopedVariable compiler("TILEROLL_CXX", folder / "c++");
    std::vector<std::string> parts{"int a = 1;", "int b = 2;"};
    const CompileControl control{[&](int) { return parts; }};
    const HostLibrary library(compileForHost("int a = 1, b = 2;", {}, control));
    CHECK(*static_cast<int*>(library.symbol("a")) + *static_cast<int*>(library.symbol("b")) == 3);
    CHECK(compileForHost("int a = 1, b = 2;").cached);
    parts[0] = "int a = undeclared;";
    CHECK_THROWS_AS(compileForHost("int a = undeclared, b = 2;", {}, control), InternalError);
}

TEST_CASE("host memory is aligned and counted") {
    const auto backend = backendFor({});
    CHECK(reinterpret_cast<std::uintptr_t>(backend->allocate(3).get()) % 256 == 0);
    CHECK(backend->allocate(0) != nullptr);
    CHECK(backend->memory().free > 0);
    CHECK(backend->memory().free <= backend->memory().total);
}
