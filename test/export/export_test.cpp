#include "binding/binding.hpp"
#include "export/c_text.hpp"
#include "export/export.hpp"
#include "export/interface.hpp"
#include "reference/reference.hpp"
#include "support/partial.hpp"
#include "support/run.hpp"
#include "support/scratch_folder.hpp"
#include "support/stack.hpp"
#include "workload/workload.hpp"

#include <catch2/catch.hpp>
#include <fmt/format.h>

#include <deque>
#include <dlfcn.h>

using namespace tileroll;
using namespace tileroll::test;
using Catch::Contains;

namespace {

/// The header's `tileroll_tensor`.
struct CTensor {
    void* data;
    std::int32_t type;
    std::int32_t rank;
    std::int64_t shape[8];
    const std::int64_t* strides;
};

/// A caller in C, which takes the fields in their order. It asks for the outputs' shapes, and launches with every
/// scalar changed by its setter.
std::string callerOf(const Interface& interface) {
    const Signature& signature = interface.signature;
    std::string fields = interface.hasLists ? "a.items = items;" : "", setters;
    for (std::size_t id = 0; id < interface.tensorFields.size(); ++id)
        fields += fmt::format("a.{} = {}tensors[{}];", interface.tensorFields[id],
                              signature.program.buffers[id].perItem ? "" : "*", id);
    for (std::size_t id = 0; id < interface.symbolFields.size(); ++id) {
        const Expr& variable = signature.symbols[id].variable;
        const std::string value =
            fmt::format("{}(const {}*)scalars[{}]", variable.perItem() ? "" : "*", cTypeOf(variable.type()), id);
        if (variable.time() == Time::Launch)
            setters += fmt::format("if (scalars[{}]) {}_set_{}(plan, {});\n", id, interface.name,
                                   interface.symbolFields[id], value);
        else if (!interface.symbolFields[id].empty())
            fields += fmt::format("if (scalars[{}]) a.{} = {};\n", id, interface.symbolFields[id], value);
    }
    return fmt::format(R"(#include "{0}.h"
        const char* call(int64_t items, tileroll_tensor** tensors, void** scalars) {{
            {0}_arguments a = {0}_defaults();
            {0}_plan* plan;
            {1}
            if ({0}_describe_outputs(&a) || {0}_create(&a, 0, &plan))
                return {0}_error();
            {2}
            const int status = {0}_launch(plan, 0);
            {0}_destroy(plan);
            return status ? {0}_error() : "";
        }})",
                       interface.name, fields, setters);
}

std::string compilerFor(const Target& target) {
    return target.kind == Target::Kind::Cpu ? "c++" : target.kind == Target::Kind::Amd ? HIPCC : NVCC;
}

bool hasCompiler(const Target& target) {
    const bool found = std::system(("command -v " + compilerFor(target) + " >/dev/null").c_str()) == 0;
    if (!found)
        skip("no compiler for " + target.architecture);
    return found;
}

/// An exported kernel, compiled as its source says and linked to nothing of tileroll's.
class Library {
public:
    Library(const Case& example, const Target& target)
        : program_(example.program()), signature_(program_.ir()), interface_(signature_, program_.name()),
          target_(target) {
        CompileOptions options = example.options;
        options.target = target;
        Exported exported;
        withStackRoom([&] {
            exported = exportKernel(program_.ir(), generate(program_.ir(), options, Coverage::Complete), options,
                                    program_.name());
        });
        folder_.write(exported.name + ".h", exported.header);
        folder_.write(exported.name + exported.extension, exported.source);
        folder_.write("caller.c", callerOf(interface_));
        exported.command[0] = compilerFor(target);
        run(fmt::format("{} {} -o kernel.o", fmt::join(exported.command, " "),
                        target.kind == Target::Kind::Nvidia ? "-Xcompiler -fPIC" : "-fPIC"));
    }

    /// Why the launcher refused, or nothing. It is not told the outputs' shapes.
    std::string call(const Arguments& arguments) {
        if (!function_) {
            run("cc -std=c99 -pedantic -Wall -Werror -fPIC -c caller.c");
            run(compilerFor(target_) + " -shared kernel.o caller.o -o kernel.so" +
                (target_.kind == Target::Kind::Cpu ? " -fopenmp" : ""));
            // Never closed: unloading a library that has used OpenMP crashes.
            void* const library = dlopen((folder_ / "kernel.so").c_str(), RTLD_NOW);
            REQUIRE(library);
            function_ = reinterpret_cast<decltype(function_)>(dlsym(library, "call"));
        }
        const std::size_t items = Binding(signature_, arguments, Binding::Inputs).items();
        std::deque<std::vector<CTensor>> lists;
        std::vector<CTensor*> tensors;
        for (const Buffer& buffer : program_.ir().buffers) {
            std::vector<CTensor>& list = lists.emplace_back();
            for (const TensorView& view : arguments.tensors.at(buffer.name)) {
                list.push_back({view.data, -1, -1, {}, view.strides.empty() ? nullptr : view.strides.data()});
                if (buffer.role == Buffer::Role::Output)
                    continue;
                list.back().type = static_cast<std::int32_t>(view.type);
                list.back().rank = static_cast<std::int32_t>(view.shape.size());
                std::copy(view.shape.begin(), view.shape.end(), list.back().shape);
            }
            tensors.push_back(list.data());
        }
        std::deque<std::string> values;
        std::vector<void*> scalars;
        for (const Signature::Symbol& symbol : signature_.symbols) {
            const auto found = arguments.scalars.find(symbol.name());
            std::string& bytes = values.emplace_back();
            for (std::size_t i = 0; found != arguments.scalars.end() && i < (symbol.variable.perItem() ? items : 1);
                 ++i) {
                const Number number = toNumber(symbol, found->second[i % found->second.size()]);
                bytes.append(reinterpret_cast<const char*>(&number),
                             static_cast<std::size_t>(sizeOf(symbol.variable.type().element)));
            }
            scalars.push_back(bytes.empty() ? nullptr : bytes.data());
        }
        return function_(static_cast<std::int64_t>(items), tensors.data(), scalars.data());
    }

    void check(const Case& example) {
        const HostArguments inputs = example.inputs();
        const HostArguments before = snapshotOf(program_.ir(), inputs);
        Workload workload(example.kernel(target_), inputs);
        REQUIRE(call(workload.arguments()).empty());
        CHECK(reference::check(program_.ir(), before, workload.fetch()).faults == std::vector<std::string>{});
    }

private:
    void run(const std::string& command) const {
        const int status = std::system(fmt::format("cd '{}' && {} >log 2>&1", folder_ / "", command).c_str());
        INFO(command << '\n' << folder_.read("log").substr(0, 3000));
        REQUIRE(status == 0);
    }

    ScratchFolder folder_;
    Program program_;
    Signature signature_;
    Interface interface_;
    Target target_;
    const char* (*function_)(std::int64_t, CTensor**, void**) = nullptr;
};

} // namespace

TEST_CASE("an exported kernel with temporaries runs without tileroll") {
    const Case example(R"(
        inputs: {x: "list f32[n]", power: float}
        compute: y = cat(x.flip(0)) / stack(sum(x * x)).sum() * 2 ** power
        outputs: [y]
        sample: {n: [70001, 0, 5], power: 1.5})");
    Library(example, cpu()).check(example);
}

TEST_CASE("an exported launcher takes any strides and names, and refuses bad arguments") {
    Case example(R"(
        name: "9 */ \"lives\""
        inputs: {float: "list f32|bf16[*S, 2 * K]", größe: "list f32[*S, K]", AT: float = 0.5, items: list int}
        compute: y = float[..., ::2] * AT + größe * items
        outputs: [y])");
    const Tensor wide = randomTensor(DataType::F32, {60}), narrow = randomTensor(DataType::BF16, {60});
    example.input("float", viewOf(wide, {3, 5, 4}, {4, 12, 1})).input("größe", randomTensor(DataType::F32, {3, 5, 2}));
    example.input("float", viewOf(narrow, {6}, {-2}, 13)).input("größe", viewOf(wide, {3}, {0}, 7));
    example.scalar("items", std::int64_t{3});
    Library library(example, cpu());
    library.check(example);

    const Workload workload(example.kernel(cpu()), example.inputs());
    Arguments arguments = workload.arguments();
    arguments.tensors["y"][1].data = wide.data;
    CHECK_THAT(library.call(arguments), Contains("item 1 of 'y' is written, but overlaps item 0 of 'float'"));
    arguments.tensors["y"][1].data = nullptr;
    CHECK_THAT(library.call(arguments), Contains("has no data"));

    // As the library does, it refuses what lies below address 0 or near the end of the addresses.
    const Kernel kernel = example.kernel(cpu());
    for (const bool isBelow : {true, false}) {
        arguments = workload.arguments();
        TensorView& tensor = arguments.tensors["größe"][1];
        if (isBelow)
            tensor.strides = {-(std::int64_t{1} << 56)};
        else
            tensor.data = std::bit_cast<void*>(INT64_MAX - 3);
        CHECK_THROWS_WITH(kernel.plan(arguments), Contains("reaches outside the address space"));
        CHECK_THAT(library.call(arguments), Contains("item 1 of 'größe'") && Contains("outside the address space"));
    }
}

TEST_CASE("exported GPU kernels compile", "[skippable]") {
    const Target target = GENERATE(Target::named("amd", "gfx90a"), Target::named("nvidia", "sm_90"));
    const Case example(R"({inputs: {x: "list f16[n]", a: float}, compute: y = exp(a * x), outputs: [y]})");
    if (hasCompiler(target))
        const Library library(example, target);
}

TEST_CASE("every example exports and runs, on a GPU if there is one", "[.long][skippable]") {
    const std::string path = GENERATE(from_range(sliceOf(examples())));
    CAPTURE(path);
    const Target target = backendFor(Target::named("auto"))->target();
    if (const Case example = Case::example(path); hasCompiler(target))
        Library(example, target).check(example);
}
