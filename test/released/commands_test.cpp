#include "released/user.hpp"
#include "support/partial.hpp"

using namespace tileroll::test;
using Catch::Contains;

namespace {

bool exists(const User& user, const std::string& name) {
    return !user.folder.read(name).empty();
}

const std::string stored = " --input x=tensors/checkpoint.safetensors --set gain=3 --seed 1";

} // namespace

TEST_CASE_METHOD(User, "the command lines of run, bench and tune") {
    const std::vector<std::string> ran{"name", "target", "arch", "launches", "tiles", "workgroups", "compiled"};
    const auto emulated = object(
        "run scale.yaml --target emulate --arch sm_90 --schedule workgroups=1 --check --output out" + stored, ran);
    CHECK(emulated["arch"] == "sm_90");
    CHECK(emulated["workgroups"] == 1);
    CHECK(emulated["check"] == R"({"passed": true, "elements": 3, "unjudged": 0, "faults": []})"_json);
    CHECK(read("out") == Tensors{{"y.0", {3, 6}}, {"y.1", {30}}});
    CHECK(succeed("--json run scale.yaml sums.yaml --target=cpu").json()["results"][1]["file"] == "sums.yaml");

    const std::string header = "{'descr':'<f4','fortran_order':False,'shape':(1,)}";
    folder.write("x.npy", std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header +
                              std::string("\0\0\x80\x3f", 4));
    succeed("run scale.yaml --target cpu --input x=x.npy --input x=x.npy -o out");
    CHECK(read("out") == Tensors{{"y.0", {2}}, {"y.1", {2}}});

    const std::string timed = " scale.yaml --target cpu --arch '' --schedule 'tile=[64]' --seconds 0" + stored;
    CHECK(object("bench --check" + timed, {"seconds", "spread", "flops", "limit", "limit_seconds", "limit_spread",
                                           "percent_of_limit", "check"})["bytes"] == 24);
    const auto tuned = object("tune -v -o block.yaml" + timed, {"name", "target", "schedule", "seconds",
                                                                "default_seconds", "interrupted", "busy", "trials"});
    CHECK_THAT(folder.read("block.yaml"), Contains(tuned["schedule"].get<std::string>()));
    CHECK_THAT(succeed("tune --verbose --output block.yaml" + timed).out, Contains("schedule:"));
}

TEST_CASE_METHOD(User, "the command lines of emit, graph, explain and info") {
    writeScript("dot", "echo '<svg></svg>'");
    const std::string drawing = "PATH=\"$PWD:$PATH\"";
    const std::string job = " transpose.yaml --target amd --arch gfx942 --schedule workgroups=2";
    CHECK_THAT(object("emit --all-paths" + job, {"source"})["source"], Contains("__global__"));
    CHECK(object("emit --after LoopOverTileNumbers" + job, {"transform", "loop_nest"})["loop_nest"] !=
          object("emit --after lower" + job, {})["loop_nest"]);
    CHECK_THAT(object("graph --after stage_through_shared" + job, {"transform"})["dot"], Contains("digraph"));
    succeed("graph -o one.dot" + job);
    CHECK_THAT(folder.read("one.dot"), Contains("digraph"));
    succeed("graph --all --svg --output steps" + job, drawing);
    CHECK(exists(*this, "steps/transpose.00.lower.dot"));
    CHECK(exists(*this, "steps/transpose.00.lower.svg"));

    const auto explained = object("explain --all-paths" + job, {"name", "target", "arch", "loop_nests", "rejected"});
    for (const char* key : {"/name", "/persistent", "/workgroup_size", "/registers", "/shared_bytes",
                            "/sections/0/per_item", "/sections/0/paths/0/assumes", "/sections/0/paths/0/notes",
                            "/sections/0/paths/0/tile_numbers", "/sections/0/paths/0/loops/0/extent"}) {
        CAPTURE(key);
        CHECK(explained["launches"][0].contains(nlohmann::json::json_pointer(key)));
    }
    succeed("explain scale.yaml --target cpu --html page.html" + stored, drawing);
    CHECK_THAT(folder.read("page.html"), Contains("x f32[2]"));

    object("info", {"targets", "auto", "cache"});
    CHECK(succeed("--version").out.starts_with("tileroll "));
    CHECK_THAT(succeed("run --help").out, Contains("--input"));
    CHECK(ask("run absent.yaml").status == 2);
}

TEST_CASE_METHOD(User, "`--after` takes the name of every transform") {
    const std::string skips = folder.read("skips.yaml");
    std::string names = skips.substr(0, skips.find(']')).substr(skips.find('[') + 1) +
                        " tile_elements name_loops connect_workgroups map_to_workitems combine_across_workitems"
                        " expand_reductions resolve_indices choose_paths bind_parameters share_subexpressions"
                        " allocate_shared check_budget";
    std::erase(names, ',');
    std::istringstream stream(names);
    int count = 0;
    for (std::string name; stream >> name; ++count)
        CHECK_THAT(succeed("emit head.yaml --target cpu --after " + name).out, Contains("y"));
    CHECK(count == 50);
}

TEST_CASE_METHOD(User, "the command lines of generate", "[skippable]") {
    if (const Answer plain = ask("generate scale.yaml --arch gfx90a -o first"); plain.status == 3)
        return skip(plain.error);
    CHECK(folder.list("first") ==
          std::vector<std::string>{"scale.dot", "scale.gfx90a.hsaco", "scale.hip", "scale.lowered.dot"});
    const auto made = object(
        "generate scale.yaml --arch gfx90a --arch gfx908 --output second --all-paths --schedule tile=1024 --check" +
            stored,
        {"name", "files", "kernels", "runs"});
    CHECK(exists(*this, "second/scale.gfx908.hip"));
    for (const char* key : {"entry", "arch", "registers", "shared_bytes", "scratch_bytes", "spilled_bytes"})
        CHECK(made["kernels"][1].contains(key));
    CHECK(made["runs"][0]["check"]["passed"] == true);
}

TEST_CASE_METHOD(User, "a C program calls an exported kernel, compiled with the options that it was given then") {
    object("export scale.yaml --target cpu --schedule workgroups=2 --name gained -o .", {"name", "compile", "files"});
    const Answer answer =
        execute("c++ -std=c++17 -O2 -march=native -fopenmp -ffp-contract=off -fno-math-errno -fno-strict-aliasing "
                "-fwrapv -c gained.cpp && cc -std=c99 -Wall -Werror -c caller.c && "
                "c++ -fopenmp caller.o gained.o -o caller && ./caller");
    INFO(answer.error);
    CHECK(answer.status == 0);
    CHECK(answer.out == "2 4 6\n10 20 30\nrefused\n");
    succeed("export scale.yaml --arch sm_90 --output gpu");
    CHECK(folder.list("gpu") == std::vector<std::string>{"scale.cu", "scale.h"});
}
