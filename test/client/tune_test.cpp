// Nothing here depends on which schedule is the fastest.
#include "client/shell.hpp"

using namespace tileroll::test;
using Catch::Contains;

namespace {

const std::string axpy = "inputs:\n  x: f32[n]\ncompute: |\n  y = 2 * x + 1\noutputs: [y]\nsample: {n: 5000}\n";

struct Tuner : Shell {
    Tuner() { folder.write("axpy.yaml", axpy + "schedule: {tile: 8, vector: 1, workgroups: 1}\n"); }

    void checkSavedBlock() const {
        CHECK_THAT(folder.read("block.yaml"), Contains("\nschedule:"));
        folder.write("tuned.yaml", axpy + folder.read("block.yaml"));
        succeed("run tuned.yaml --target cpu --check");
    }
};

} // namespace

TEST_CASE_METHOD(Tuner, "tune times the default and the user's schedule, and saves a block that loads") {
    const auto result = succeed("tune axpy.yaml --target cpu --seconds 0 -o block.yaml --json").json();
    REQUIRE(result["trials"].size() == 2);
    CHECK(result["trials"][1]["schedule"] == "workgroups: 1, tile: [8], vector: 1");
    CHECK(result["interrupted"] == false);
    checkSavedBlock();
    CHECK_THAT(refusal(2, "tune axpy.yaml --target cpu -o ./axpy.yaml"), Contains("replace the description"));
    CHECK_THAT(refusal(2, "tune axpy.yaml --target emulate"), Contains("emulate"));
}

TEST_CASE_METHOD(Tuner, "Ctrl-C ends the search, and the best so far is saved") {
    // As from a terminal, it reaches both tileroll and the compiler: here, the third.
    writeScript("compiler", "echo >>calls; [ $(wc -l <calls) = 3 ] && kill -INT $PPID && exit 130; exec c++ \"$@\"");
    const Answer answer = succeed("tune axpy.yaml --target cpu --seconds 1000 -o block.yaml --json",
                                  "TILEROLL_CXX=$PWD/compiler TILEROLL_CACHE_DIR=$PWD/cache");
    CHECK(answer.json()["interrupted"] == true);
    CHECK(folder.read("calls").size() == 3);
    CHECK_THAT(answer.error, !Contains("left out"));
    checkSavedBlock();
}
