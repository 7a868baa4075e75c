// Uses nothing of tileroll's but the stable headers.
#include <tileroll/tileroll.hpp>

#include <catch2/catch.hpp>

#include <new>

using namespace tileroll;

namespace {

using Floats = std::vector<float>;

const Program& scale() {
    static const Program program = Program::load(TILEROLL_SOURCE_DIR "/test/released/descriptions/scale.yaml");
    return program;
}

/// Of a program from one item `x` to `y`.
Floats resultOf(const Program& program, Floats x, const std::map<std::string, std::vector<Scalar>>& scalars = {}) {
    const Kernel kernel(program);
    Arguments arguments{{{"x", {{x.data(), DataType::F32, {std::ssize(x)}}}}}, scalars};
    TensorView& view = arguments.tensors.emplace("y", kernel.outputsFor(arguments).at("y")).first->second.at(0);
    Floats y(static_cast<std::size_t>(view.shape.at(0)));
    view.data = y.data();
    kernel.plan(arguments).launch();
    return y;
}

} // namespace

TEST_CASE("a caller plans, changes a scalar and launches") {
    const Schedule schedule{true, 2, 64, TileOrder::Blocked, false, {256}, 4, 128, 32768, {}, false, {"unroll"}};
    const Target target = GENERATE(Target{Target::Kind::Cpu, "", 0}, Target::named("emulate", "sm_90"));
    const Kernel kernel(scale(), CompileOptions{target, schedule});
    CHECK(kernel.program().name() == "scale");
    CHECK(kernel.target().kind == target.kind);
    CHECK(kernel.compiled() <= 1);
    CHECK(kernel.warnings().empty());

    Floats x{1, 2, 3}, y(3);
    Arguments arguments;
    arguments.tensors["x"] = {TensorView{x.data(), DataType::F32, {3}, {1}, Device{Device::Kind::Host, 0}, true}};
    arguments.tensors["y"] = {{.data = y.data(), .type = DataType::F32, .shape = {3}}};
    int allocations = 0;
    const auto allocate = [&](std::size_t bytes) {
        ++allocations;
        return std::shared_ptr<void>(::operator new(bytes, std::align_val_t{256}),
                                     [](void* memory) { ::operator delete(memory, std::align_val_t{256}); });
    };
    Plan plan = kernel.plan(arguments, PlanOptions{.stream = nullptr, .allocate = allocate});
    plan.launch();
    CHECK(y == Floats{2, 4, 6});
    plan.set("gain", 10.0);
    plan.launch(LaunchOptions{.stream = nullptr, .threads = 1});
    CHECK(y == Floats{10, 20, 30});
    CHECK(allocations == 1);
    CHECK((plan.launches() == 1 && plan.tiles() == 1 && plan.workgroups() == 1));

    arguments.tensors["y"][0].readOnly = true;
    CHECK_THROWS_AS(kernel.plan(arguments), Error);
}

TEST_CASE("a caller builds, fixes and fuses programs") {
    using Value = ProgramBuilder::Value;
    const ProgramBuilder b("built", {{"x", "list f32[n]"}, {"a", "float"}}, {});
    const Value x = b["x"];
    const Value reversed = b.call("flip", {x, 0})[{Value::ellipsis(), Value::slice(0, x.attribute("shape")[0])}];
    const Value y = b.call("where", {x > 1, reversed * b["a"], -x}).call("clamp", {}, {{"max", 5.0}}).with({0}, 7);
    const Program built = b.build({{"y", y.call("to", {DataType::F32})}}, Schedule{.vector = 2});
    CHECK(built.schedule().vector == 2);
    CHECK(resultOf(built, {1, 2, 3}, {{"a", {3.0}}}) == Floats{7, 5, 3});

    const Program next = Program::parse("{inputs: {z: 'list f32[n]'}, compute: y = z + 1, outputs: y}", "next.yaml");
    CHECK(resultOf(fuse(fix(scale(), "gain", 3.0), next, {{"z", "y"}}), {1, 2}) == Floats{4, 7});
}

TEST_CASE("a caller names types, sets a schedule's keys and catches errors") {
    CHECK(parseDataType("bfloat16") == DataType::BF16);
    CHECK((nameOf(DataType::F8E4M3FNUZ) == "f8e4m3fnuz" && sizeOf(DataType::I16) == 2 && isFloat(DataType::F16)));
    Schedule schedule;
    schedule.set("tile", "[8, 16]");
    schedule.set("tile_order", "dynamic");
    CHECK(schedule == Schedule{.tileOrder = TileOrder::Dynamic, .tile = {8, 16}});
    CHECK_THROWS_AS(Program::parse("inputs: 3"), Error);
    STATIC_REQUIRE((std::is_base_of_v<Error, EnvironmentError> && std::is_base_of_v<std::logic_error, InternalError>));
}
