// The runtime's promises, with real kernels.
#include "runtime/views.hpp"
#include "support/partial.hpp"
#include "support/run.hpp"

#include <catch2/catch.hpp>

#include <atomic>
#include <thread>

using namespace tileroll;
using namespace tileroll::test;

namespace {

std::atomic<std::int64_t> allocations = 0;

const Kernel& axpy() {
    static const Kernel kernel(programOf(R"(x: "list f32[*S]", y: "list f32[*S]", a: float)", "y += 2 * a * x"));
    return kernel;
}

/// Lists cut from two arrays, of ones and of zeros. Item i has i % 5 elements.
struct Lists {
    explicit Lists(std::size_t items) : x(2 * items, 1), y(2 * items, 0) {
        std::size_t used = 0;
        for (std::size_t item = 0; item < items; used += item++ % 5) {
            const std::vector shape{static_cast<std::int64_t>(item % 5)};
            arguments.tensors["x"].push_back({x.data() + used, DataType::F32, shape});
            arguments.tensors["y"].push_back({y.data() + used, DataType::F32, shape});
        }
    }

    bool allAre(float value) const { return std::count(y.begin(), y.end(), value) == std::ssize(y); }

    std::vector<float> x, y;
    Arguments arguments{{}, {{"a", {1.0}}}};
};

bool allocationsAreCounted() {
    const std::int64_t before = allocations;
    ::operator delete(::operator new(1));
    if (allocations == before)
        skip("counting allocations, since a sanitizer has replaced `operator new`");
    return allocations != before;
}

} // namespace

// Out of line, so that the compiler does not see `free` meet `new`. Weak, since ThreadSanitizer brings its own.
[[gnu::noinline, gnu::weak]] void* operator new(std::size_t bytes) {
    ++allocations;
    if (void* memory = std::malloc(std::max<std::size_t>(bytes, 1)))
        return memory;
    throw std::bad_alloc();
}

[[gnu::noinline, gnu::weak]] void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept {
    ++allocations;
    return std::malloc(std::max<std::size_t>(bytes, 1));
}

[[gnu::noinline, gnu::weak]] void operator delete(void* memory) noexcept {
    std::free(memory);
}

[[gnu::noinline, gnu::weak]] void operator delete(void* memory, std::size_t) noexcept {
    std::free(memory);
}

TEST_CASE("changing a scalar and launching allocate nothing", "[skippable]") {
    const Lists lists(50);
    Plan plan = axpy().plan(lists.arguments);
    plan.launch();
    const std::int64_t before = allocations;
    plan.set("a", 3.0);
    plan.launch();
    const std::int64_t made = allocations - before;
    if (allocationsAreCounted())
        CHECK(made == 0);
    CHECK(lists.allAre(8));
}

TEST_CASE("100,000 items are one launch, and planning allocates nothing for each", "[skippable]") {
    const int compiled = axpy().compiled();
    const Lists lists(100'000);
    const std::int64_t before = allocations;
    Plan plan = axpy().plan(lists.arguments);
    const std::int64_t made = allocations - before;
    if (allocationsAreCounted())
        CHECK(made < 1000);
    plan.launch();
    CHECK(plan.launches() == 1);
    CHECK(lists.allAre(2));
    CHECK(axpy().compiled() == compiled);
}

TEST_CASE("threads share a kernel, also while it meets its first strided tensor") {
    const Kernel& kernel = axpy();
    std::vector<Lists> lists;
    lists.reserve(4);
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; ++i) {
        Lists& own = lists.emplace_back(200);
        if (i % 2)
            own.arguments.tensors["x"][4].strides = {0};
        threads.emplace_back([&] {
            for (int round = 0; round < 10; ++round)
                kernel.plan(own.arguments).launch();
        });
    }
    for (std::thread& thread : threads)
        thread.join();
    for (const Lists& own : lists)
        CHECK(own.allAre(20));
}

TEST_CASE("a plan outlives its kernel and its arguments' descriptions") {
    Lists lists(10);
    Plan plan = Kernel(axpy().program()).plan(std::exchange(lists.arguments, {}));
    plan.set("a", 2.0);
    plan.launch();
    CHECK(lists.allAre(4));
}

TEST_CASE("sizes past 2^31 are planned in full") {
    const auto tilesFor = [](std::int64_t elements) {
        return axpy()
            .plan({{{"x", {viewAt(apart(0), {elements})}}, {"y", {viewAt(apart(1), {elements})}}}, {{"a", {1.0}}}})
            .tiles();
    };
    CHECK(tilesFor(std::int64_t{1} << 33) >= 7 * tilesFor(std::int64_t{1} << 30));
}
