#include "client/shell.hpp"
#include "io/safetensors.hpp"
#include "support/partial.hpp"
#include "support/tensors.hpp"

using namespace tileroll;
using namespace tileroll::test;
using Catch::Contains;
using enum DataType;

namespace {

const std::string yoloHead = "'" TILEROLL_SOURCE_DIR "/examples/yolo_head.yaml'";

const std::string scale = R"(inputs:
  x: list f32[n]
  y: f32[2]
  a: float = 2
compute: |
  x = x * a
  z = y + 1
outputs: [x, z]
sample: {n: [3, 500]}
)";

struct Client : Shell {
    Client() { folder.write("scale.yaml", scale); }

    void writeChanged(const std::string& name, const std::string& from, const std::string& to) const {
        folder.write(name, std::string(scale).replace(scale.find(from), from.size(), to));
    }

    Tensor one = tensorOf(F32, {1}, {1});
    Tensor pair = tensorOf(F32, {2}, {3, 4});
};

} // namespace

TEST_CASE_METHOD(Client, "run finds inputs by name, and writes every output") {
    const Tensor ten = tensorOf(F64, {}, {10});
    writeSafetensors(folder / "in", {{"x.0", one}, {"x.1", pair}, {"y", pair}, {"a", ten}});
    succeed("run scale.yaml --target cpu --input in --output out --check");
    CHECK(read("out") == std::map<std::string, Values>{{"x.0", {10}}, {"x.1", {30, 40}}, {"z", {4, 5}}});
    succeed("run --input in --set a=-1 scale.yaml --target emulate --output out");
    CHECK(read("out").at("x.1") == Values{-3, -4});

    writeSafetensors(folder / "in", {{"y", pair}});
    succeed("run scale.yaml --target cpu --input in --output out");
    CHECK(read("out") == std::map<std::string, Values>{{"z", {4, 5}}});
}

TEST_CASE_METHOD(Client, "a checkpoint is a list in natural order, whose names an output keeps") {
    writeChanged("indexed.yaml", "x * a", "x * item_index");
    writeSafetensors(folder / "model", {{"layer10.w", one}, {"layer2.w", one}, {"layer03.w", one}});
    const std::string header = "{'descr':'<f4','fortran_order':False,'shape':(2,)}";
    folder.write("y.npy", std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header +
                              std::string(8, '\0'));
    succeed("run indexed.yaml --target cpu --input x=model --input y=y.npy --output out");
    CHECK(read("out") ==
          std::map<std::string, Values>{{"layer2.w", {0}}, {"layer03.w", {1}}, {"layer10.w", {2}}, {"z", {1, 1}}});
}

TEST_CASE_METHOD(Client, "a cold cache compiles, and a warm one serves other sizes") {
    const std::string cache = "TILEROLL_CACHE_DIR=$PWD/cache";
    const auto cold = succeed("run scale.yaml --target cpu --json", cache).json();
    CHECK(cold["target"] == "cpu");
    CHECK(cold["launches"] == 1);
    CHECK(cold["compiled"] == 1);
    const auto warm =
        succeed("run scale.yaml --target cpu --json --set 'n=[1,2,900000]' --schedule workgroups=3", cache).json();
    CHECK(warm["compiled"] == 0);
    CHECK(warm["tiles"] > cold["tiles"]);
    CHECK(warm["workgroups"] <= 3);
}

TEST_CASE_METHOD(Client, "bad input exits with 2, and says what would be right") {
    writeChanged("key.yaml", "outputs", "ouputs");
    CHECK_THAT(refusal(2, "run key.yaml"), Contains("key.yaml:8:1") && Contains("'outputs'"));
    writeChanged("function.yaml", "y + 1", "sigmiod(y)");
    CHECK_THAT(refusal(2, "emit function.yaml"), Contains("function.yaml:7:7") && Contains("'sigmoid'"));
    CHECK_THAT(refusal(2, "run absent.yaml"), Contains("absent.yaml"));
    CHECK_THAT(refusal(2, "rnu scale.yaml"), Contains("'run'"));
    CHECK_THAT(refusal(2, "run scale.yaml --chek"), Contains("'--check'"));
    CHECK_THAT(refusal(2, "run scale.yaml --target cpux"), Contains("'cpu'"));
    CHECK_THAT(refusal(2, "run scale.yaml --set n"), Contains("NAME=VALUE"));
    CHECK_THAT(refusal(2, "run scale.yaml --schedule workgrups=2"), Contains("'workgroups'"));
    CHECK_THAT(refusal(2, "run scale.yaml --set n=99999999999999"), Contains("memory"));
    CHECK_THAT(refusal(2, "graph scale.yaml --after nothing"), Contains("lower"));
    for (const std::string command : {"run", "graph"})
        CHECK_THAT(refusal(2, command + " scale.yaml -o ./scale.yaml"), Contains("replace the description"));
    CHECK(ask("run absent.yaml --json").json().contains("error"));
}

TEST_CASE_METHOD(Client, "bad data exits with 2, and leaves the output as it was") {
    const std::string run = "run scale.yaml --target cpu --output out --input ";
    folder.write("out", "earlier");
    writeSafetensors(folder / "shapes", {{"x.0", one}, {"y", one}});
    CHECK_THAT(refusal(2, run + "shapes"), Contains("y") && Contains("[1]") && Contains("[2]"));
    folder.write("cut", folder.read("shapes").substr(0, folder.read("shapes").size() - 1));
    CHECK_THAT(refusal(2, run + "cut"), Contains("cut") && Contains("truncated"));
    writeSafetensors(folder / "gap", {{"x.0", one}, {"x.2", one}, {"y", pair}});
    CHECK_THAT(refusal(2, run + "gap"), Contains("x.1"));
    writeSafetensors(folder / "misspelt", {{"xx.0", one}, {"y", pair}});
    CHECK_THAT(refusal(2, run + "misspelt"), Contains("'x.0'") && Contains("xx.0"));
    CHECK_THAT(refusal(2, run + "w=gap"), Contains("'w' is not an input"));
    CHECK(folder.read("out") == "earlier");
}

TEST_CASE_METHOD(Client, "a wrong result exits with 1") {
    writeScript("faulty-compiler", "exec c++ -Dsqrtf=cbrtf -D__builtin_sqrtf=__builtin_cbrtf \"$@\"");
    writeChanged("root.yaml", "y + 1", "sqrt(y * y)");
    const Answer answer = ask("run root.yaml --target emulate --check --json",
                              "TILEROLL_CXX=$PWD/faulty-compiler TILEROLL_CACHE_DIR=$PWD/cache");
    CHECK(answer.status == 1);
    CHECK_THAT(answer.error, Contains("z has 2 of 2 elements wrong"));
    CHECK(answer.json()["check"]["passed"] == false);
}

TEST_CASE_METHOD(Client, "what the machine lacks exits with 3") {
    const std::string hidden = "HIP_VISIBLE_DEVICES=-1 CUDA_VISIBLE_DEVICES=-1";
    CHECK_THAT(refusal(3, "run scale.yaml --target amd", hidden), Contains("AMD"));
    CHECK_THAT(refusal(3, "run scale.yaml --target nvidia", hidden), Contains("NVIDIA"));
    CHECK_THAT(refusal(3, "run scale.yaml --target cpu", "TILEROLL_CXX=absent-compiler"), Contains("absent-compiler"));
    CHECK_THAT(refusal(3, "graph scale.yaml --svg", "PATH=/nowhere"), Contains("Graphviz"));
}

TEST_CASE_METHOD(Client, "an architecture that the compiler lacks exits with 3", "[skippable]") {
    const Answer newest = ask("generate scale.yaml --arch gfx950");
    if (newest.status == 0) {
        skip("this hipRTC has every architecture");
        return;
    }
    CHECK(newest.status == 3);
    CHECK_THAT(newest.error, Contains("hipRTC"));
    CHECK_FALSE(std::filesystem::exists(folder / "out"));
}

TEST_CASE_METHOD(Client, "generate writes source, code object and graphs inside the folder, whatever the name",
                 "[skippable]") {
    folder.write("named.yaml", "name: \"../a/*b\"\n" + scale);
    const Answer answer = ask("generate named.yaml --arch gfx90a --check");
    if (answer.status == 3) {
        skip(answer.error);
        return;
    }
    REQUIRE(answer.status == 0);
    CHECK_THAT(answer.out,
               Contains("no spills") && Contains("on cpu") && Contains("on emulate") && Contains("check passed"));
    const std::string stem = "kernel.._a__b";
    CHECK(folder.list("out") ==
          std::vector{stem + ".dot", stem + ".gfx90a.hsaco", stem + ".hip", stem + ".lowered.dot"});
    CHECK(folder.read("out/" + stem + ".gfx90a.hsaco").starts_with("\177ELF"));
}

TEST_CASE_METHOD(Client, "emit and graph show any step") {
    CHECK_THAT(succeed("emit " + yoloHead).out, Contains("__global__"));
    CHECK_THAT(succeed("emit " + yoloHead + " --target cpu").out, !Contains("__global__"));
    CHECK_THAT(succeed("emit scale.yaml --after lower --all-paths").out, Contains("strided"));
    CHECK(succeed("emit scale.yaml --after lower").out !=
          succeed("emit scale.yaml --after loop_over_tile_numbers").out);
    const auto all = succeed("graph scale.yaml --all -o graphs --json").json()["files"];
    CHECK(all.size() == folder.list("graphs").size());
    CHECK(folder.read(all.front()) == succeed("graph scale.yaml --after lower").out);
    CHECK(folder.read(all.back()) == succeed("graph scale.yaml").out);
}

TEST_CASE_METHOD(Client, "graph draws SVG", "[skippable]") {
    const Answer drawn = ask("graph scale.yaml -o graph.svg");
    if (drawn.status == 3)
        skip(drawn.error);
    else
        CHECK_THAT(folder.read("graph.svg"), Contains("<svg"));
}

TEST_CASE_METHOD(Client, "bench counts the bytes that must move, and goes on after a file fails") {
    const Answer answer = ask("bench absent.yaml scale.yaml --target cpu --seconds 0 --json");
    CHECK(answer.status == 2);
    const auto result = answer.json()["results"][1];
    CHECK(result["bytes"] == 2 * 4 * (503 + 2));
    CHECK(result["percent_of_limit"] > 0);
}

TEST_CASE_METHOD(Client, "info lists every target, present or not") {
    CHECK(succeed("info --json").json()["targets"].size() == 5);
}
