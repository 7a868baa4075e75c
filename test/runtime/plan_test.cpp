// Plans for recipes that are written by hand, on a backend that only records what it is asked.
#include "runtime/plan.hpp"
#include "runtime/views.hpp"

#include <tileroll/error.hpp>

#include <catch2/catch.hpp>

#include <cstring>

using namespace tileroll;
using namespace tileroll::test;
using Catch::Contains;
using Integers = std::vector<std::int64_t>;

namespace {

struct Grid {
    std::int64_t workgroups;
    std::vector<std::byte> arguments;
    std::vector<ByteRange> ranges;

    template <class T>
    T at(std::size_t offset) const {
        T value;
        std::memcpy(&value, &arguments.at(offset), sizeof value);
        return value;
    }
};

class Recorder : public HostBackend, public Module, public Entry, public std::enable_shared_from_this<Recorder> {
public:
    Recorder() : HostBackend({Target::Kind::Nvidia, "sm_90"}) {}

    /// The source is the number of bytes that it spills.
    Binary compile(const std::string& source, const CompileControl&) const override {
        return {source, {{"entry", {.registers = 64, .spilledBytes = std::stoi(source)}}}};
    }
    std::shared_ptr<Module> load(const Binary&) const override { return self(); }
    std::shared_ptr<Entry> entry(const std::string&) const override { return self(); }
    std::vector<std::pair<std::string, std::string>> describe() const override { return {}; }
    bool checksBounds() const override { return true; }
    std::int64_t residentWorkgroups(int workgroupSize) const override { return 2048 / workgroupSize; }

    std::shared_ptr<void> allocate(std::size_t bytes) const override {
        auto memory = HostBackend::allocate(bytes);
        std::memset(memory.get(), 0xff, bytes);
        return memory;
    }
    void upload(void* device, const void* host, std::size_t bytes, void* stream) const override {
        ++uploads;
        HostBackend::upload(device, host, bytes, stream);
    }
    void launch(const Dispatch& d) const override {
        grids.push_back({d.workgroups, {d.arguments.begin(), d.arguments.end()}, {d.ranges.begin(), d.ranges.end()}});
    }

    mutable std::vector<Grid> grids;
    mutable int uploads = 0;

private:
    std::shared_ptr<Recorder> self() const { return std::const_pointer_cast<Recorder>(shared_from_this()); }
};

struct Planning {
    Program program =
        programOf(R"(x: "list f32[n]", gain: float, shift: list int)", "y = stack(sum(x * gain + shift))");
    std::shared_ptr<Signature> signature = std::make_shared<Signature>(program.ir());
    std::shared_ptr<Recorder> backend = std::make_shared<Recorder>();
    Recipe recipe{"", program.ir().buffers};
    Schedule schedule;

    Expr n = recipe.buffers[0].shape[0].size;
    Expr gain = program.ir().scalars[0].variable;
    Expr tiles = ceilDiv(n, 100);

    Plan plan(const Integers& sizes) {
        Arguments arguments{{{"x", {}}, {"y", {viewAt(apart(0), {std::ssize(sizes)})}}},
                            {{"gain", {2.0}}, {"shift", {std::int64_t{0}}}}};
        for (const std::int64_t size : sizes)
            arguments.tensors["x"].push_back(viewAt(apart(1), {size}, {0}));
        Binding binding(*signature, arguments, Binding::Everything);
        return makePlan(std::make_shared<Executable>(signature, backend, Compiled{recipe, {}}, schedule), binding, {});
    }
};

} // namespace

TEST_CASE_METHOD(Planning, "parameters are laid out as a C struct, and tables take one upload") {
    const Expr scaled = cast(DataType::F32, gain * cast(DataType::F64, apply(Op::ItemSum, {n})));
    recipe.launches = {{"entry",
                        {{"any", less(0, itemCount())},
                         {"scaled", scaled},
                         {"first", apply(Op::ItemOffset, {tiles}), Parameter::Kind::PerItem},
                         {"sizes", cast(DataType::I32, n), Parameter::Kind::PerItem},
                         {"items", itemCount()},
                         {"few", less(itemCount(), 3)}},
                        apply(Op::ItemSum, {tiles}),
                        256}};
    Plan planned = plan({250, 0, 1, 700});
    CHECK(planned.tiles() == 11);
    CHECK(planned.workgroups() == 8);
    planned.launch();
    planned.set("gain", std::int64_t{3});
    planned.launch();

    REQUIRE(backend->grids.size() == 2);
    const Grid& grid = backend->grids[0];
    CHECK(backend->uploads == 1);
    CHECK(grid.arguments.size() == 40);
    CHECK(grid.at<bool>(0));
    CHECK(grid.at<float>(4) == 2 * 951);
    CHECK(backend->grids[1].at<float>(4) == 3 * 951);
    CHECK(Integers(grid.at<std::int64_t*>(8), grid.at<std::int64_t*>(8) + 4) == Integers{0, 3, 3, 4});
    CHECK(grid.at<std::int32_t*>(16)[3] == 700);
    CHECK(grid.at<std::int64_t>(24) == 4);
    CHECK_FALSE(grid.at<bool>(32));

    CHECK_THROWS_WITH(planned.set("gian", 1.0), Contains("did you mean 'gain'"));
    CHECK_THROWS_WITH(planned.set("shift", 1.0), Contains("make a new plan"));
    CHECK_THROWS_WITH(planned.set("n", 1.0), Contains("make a new plan"));
}

TEST_CASE_METHOD(Planning, "an oversubscribed launch has more workgroups than fit, unless the schedule counts them") {
    recipe.launches = {
        {.entry = "entry", .tiles = apply(Op::ItemSum, {tiles}), .workgroupSize = 256, .oversubscription = 4}};
    CHECK(plan({100000}).workgroups() == 32);
    CHECK(plan({1000}).workgroups() == 10);
    schedule.workgroups = 3;
    CHECK(plan({100000}).workgroups() == 3);
}

TEST_CASE_METHOD(Planning, "grids are never empty, and never too large") {
    recipe.launches = {{"entry", {{"first", firstTile()}}, apply(Op::ItemSum, {tiles}), 1024}};
    for (const Integers& sizes : {Integers{}, Integers{0, 0}}) {
        Plan empty = plan(sizes);
        empty.launch();
        CHECK(empty.launches() == 0);
        CHECK(backend->grids.empty());
    }
    schedule.workgroups = 7;
    CHECK(plan({300}).workgroups() == 3);
    CHECK(plan({std::int64_t{100} << 40}).tiles() == std::int64_t{1} << 40);
    CHECK(plan({std::int64_t{100} << 40}).workgroups() == 7);

    recipe.launches[0].persistent = false;
    Plan huge = plan({std::int64_t{100} << 23});
    huge.launch();
    CHECK(huge.launches() == 3);
    std::int64_t covered = 0;
    for (const Grid& grid : backend->grids) {
        CHECK(grid.at<std::int64_t>(0) == covered);
        CHECK(grid.workgroups * 1024 < std::int64_t{1} << 32);
        covered += grid.workgroups;
    }
    CHECK(covered == 1 << 23);

    recipe.launches[0].tiles = apply(Op::ItemSum, {n * n});
    CHECK_THROWS_WITH(plan({std::int64_t{1} << 40}), Contains("overflows"));
}

TEST_CASE_METHOD(Planning, "temporaries have a piece per item") {
    const Buffer partial{"partial", Buffer::Role::Temporary, true, {DataType::F32}, {{tiles}, {5}}};
    const Buffer counters{"counters", Buffer::Role::ZeroedTemporary, false, {DataType::I32}, {{workgroupLimit()}}};
    recipe.buffers.insert(recipe.buffers.end(), {partial, counters});
    const LaunchRecipe launch{"entry",
                              {{"partial", addressOf(partial, 2), Parameter::Kind::PerItem},
                               {"stride", strideOf(partial, 2, 0), Parameter::Kind::PerItem},
                               {"counters", addressOf(counters, 3)},
                               {"workgroups", workgroupLimit()}},
                              1000,
                              512};
    recipe.launches = {launch, launch};
    recipe.launches[1].workgroupSize = 128;
    Plan planned = plan({400, 0, 100});
    planned.launch();

    const Grid& grid = backend->grids.at(0);
    const auto* pieces = grid.at<std::int64_t*>(0);
    CHECK(pieces[0] % 64 == 0);
    CHECK(Integers{pieces[1] - pieces[0], pieces[2] - pieces[0]} == Integers{128, 128});
    CHECK(grid.at<std::int64_t*>(8)[2] == 5);
    CHECK(Integers{grid.workgroups, backend->grids.at(1).workgroups, grid.at<std::int64_t>(24)} == Integers{4, 16, 16});
    CHECK(std::count(grid.at<int*>(16), grid.at<int*>(16) + 16, 0) == 16);
    Integers writable;
    for (const ByteRange& range : grid.ranges)
        if (range.writable)
            writable.push_back(static_cast<std::int64_t>(range.size));
    CHECK(writable == Integers{3 * 4, 4 * 5 * 4, 5 * 4, 16 * 4});

    CHECK_THROWS_WITH(plan({std::int64_t{1} << 55}), Contains("MiB for temporaries"));
}

TEST_CASE("tiles shrink while the compiler reports spills") {
    const Recorder backend;
    const auto compile = [&](const std::vector<std::string>& sources, const Schedule& schedule = {}) {
        const auto generateAt = [&](int shrink) { return Recipe{sources.at(static_cast<std::size_t>(shrink))}; };
        return compileWithinBudget(generateAt, backend, schedule);
    };
    CHECK(compile({"0"}).compilations == 1);
    const Compiled smaller = compile({"96", "16", "0"});
    CHECK(smaller.recipe.source == "0");
    CHECK(smaller.recipe.warnings.empty());

    const Compiled best = compile({"96", "8", "24", "24"});
    CHECK(best.binary.bytes == "8");
    CHECK(best.compilations == 3);
    CHECK_THAT(best.recipe.warnings.at(0), Contains("spills 8 bytes"));
    CHECK_THAT(compile({"0", "0"}, {.registers = 32}).recipe.warnings.at(0), Contains("no tile fits 32 registers"));
}
