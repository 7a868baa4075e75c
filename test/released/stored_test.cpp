#include "released/user.hpp"

#include <sstream>

using namespace tileroll::test;

namespace {

struct Schedules : User {
    /// Appends each document to its description, as a user pastes it, and gives the warnings of all.
    std::string checkAll(const std::string& file, int count) const {
        const std::string text = folder.read(file), marker = "\n--- # ";
        std::string warnings;
        for (std::size_t at = text.find(marker), end = 0; at != std::string::npos; at = end, --count) {
            end = text.find(marker, at + 1);
            const std::string document = text.substr(at, end - at).substr(marker.size());
            std::string description, target;
            std::istringstream(document) >> description >> target;
            INFO(file << ": " << document);
            folder.write("mine.yaml", folder.read(description + ".yaml") + document.substr(document.find('\n')));
            const Answer answer =
                ask("run mine.yaml --check --json --target " + (target == "cpu" ? target : "emulate --arch " + target));
            INFO(answer.error);
            CHECK(answer.status == 0);
            CHECK(answer.json()["check"]["elements"] > 0);
            CHECK(answer.json()["check"]["unjudged"] == 0);
            warnings += answer.error;
        }
        CHECK(count == 0);
        return warnings;
    }
};

} // namespace

TEST_CASE_METHOD(User, "a description with every key gives the values that it gave") {
    const Tensors right{
        {"p.0", {0, 0, 0, 0}}, {"p.1", {-4}}, {"blocked", {-1, -3, -5, 0, -2, -4, -6, 0}}, {"total", {25}}};
    CHECK(read("tensors/every_key.safetensors") == right);
    CHECK(object("run every_key.yaml -o out --target " + GENERATE(std::string("cpu"), "emulate"), {})["name"] ==
          "all keys");
    CHECK(read("out") == right);
}

TEST_CASE_METHOD(User, "a seed gives the sample that it gave") {
    succeed("run scale.yaml --target cpu --set n=3,2 --seed 7 -o out");
    CHECK(read("out") == read("tensors/seed_7.safetensors"));
}

TEST_CASE_METHOD(User, "tensors of every type are written and read as they were") {
    succeed("run to_types.yaml --target cpu -o out");
    CHECK((folder.read("out") == folder.read("tensors/types.safetensors")));
    succeed("run from_types.yaml --target cpu --input tensors/types.safetensors -o out");
    Values right{0, 1, 1, 1};
    for (int type = 1; type < 14; ++type)
        right.insert(right.end(), {0, 1, 3, 96});
    CHECK(read("out") == Tensors{{"y", right}});
}

TEST_CASE_METHOD(User, "stored lists are read by their numbers, and as checkpoints") {
    const std::string step = "run step.yaml --target cpu --set lr=2 -o out";
    succeed(step + " --input p=tensors/checkpoint.safetensors --input m=tensors/checkpoint.safetensors");
    CHECK(read("out") == Tensors{{"layer2.w", {-3, -4}}, {"layer10.w", {-12}}});
    folder.write("again.yaml", "{inputs: {p: 'list f32[*S]', total: 'f32[]'}, compute: p += total, outputs: p}");
    succeed("run again.yaml --target cpu --input tensors/every_key.safetensors -o out");
    CHECK(read("out") == Tensors{{"p.0", {25, 25, 25, 25}}, {"p.1", {21}}});
}

TEST_CASE_METHOD(Schedules, "tuned schedules run") {
    CHECK(checkAll("tuned.yaml", 6) == "");
}

TEST_CASE_METHOD(Schedules, "schedules that skip transforms run") {
    CHECK(checkAll("skips.yaml", 5) == "");
}

TEST_CASE_METHOD(Schedules, "schedules with directives run") {
    CHECK(checkAll("loops.yaml", 16) == "");
}

TEST_CASE_METHOD(Schedules, "directives for earlier tilings run, though they may warn") {
    checkAll("earlier_loops.yaml", 5);
}
