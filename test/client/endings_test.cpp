// What is left when the client cannot finish.
#include "client/shell.hpp"

#include <csignal>

using namespace tileroll::test;
using Catch::Contains;

namespace {

using Names = std::vector<std::string>;

struct Endings : Shell {
    Endings() {
        folder.write("k.yaml", "{inputs: {x: 'list f32[n]'}, compute: y = x + 1, outputs: y, sample: {n: 3}}");
        std::filesystem::create_directory(folder / "tmp");
        std::filesystem::create_directory(folder / "out");
    }

    /// As a shell gives it: 128 more than a signal's number.
    int statusOf(const std::string& arguments, const std::string& environment) const {
        return ask(arguments + "; exit $?", "env --default-signal TMPDIR=$PWD/tmp " + environment).status;
    }
};

} // namespace

TEST_CASE_METHOD(Endings, "export replaces both of its files or neither") {
    folder.write("out/k.h", "old header");
    folder.write("out/k.cpp", "old source");
    // The header fits, and the source does not.
    CHECK_THAT(refusal(2, "export k.yaml --target cpu", "ulimit -f 20;"), Contains("out/k.cpp"));
    CHECK(folder.read("out/k.h") + folder.read("out/k.cpp") == "old headerold source");
    CHECK(folder.list("out") == Names{"k.cpp", "k.h"});
    refusal(2, "export k.yaml --target cpu -o out/new/folder", "ulimit -f 20;");
    CHECK(folder.list("out") == Names{"k.cpp", "k.h"});
}

TEST_CASE_METHOD(Endings, "standard output that cannot be written exits with 2") {
    for (const std::string arguments : {"run k.yaml --target cpu --json", "run k.yaml --target cpu", "--help"})
        CHECK_THAT(refusal(2, arguments + " >/dev/full"), Contains("standard output"));
    refusal(2, "run absent.yaml 2>/dev/full");
}

TEST_CASE_METHOD(Endings, "a signal during a compilation leaves no file and no process") {
    const int signal = GENERATE(SIGINT, SIGTERM, SIGHUP);
    writeScript("compiler",
                "touch $TMPDIR/own; sleep 600 & echo $$ $! >ids; kill -" + std::to_string(signal) + " $PPID; wait");
    CHECK(statusOf("run k.yaml --target cpu -o out/y", "TILEROLL_CXX=$PWD/compiler TILEROLL_CACHE_DIR=$PWD/out") ==
          128 + signal);
    CHECK_THAT(folder.read("stderr"), !Contains("error"));
    CHECK(folder.list("tmp").empty());
    CHECK(folder.list("out").empty());
    pid_t compiler = 0, itsChild = 0;
    REQUIRE(static_cast<bool>(std::istringstream(folder.read("ids")) >> compiler >> itsChild));
    CHECK(kill(compiler, 0) == -1);
    CHECK(kill(itsChild, 0) == -1);
}

TEST_CASE_METHOD(Endings, "a signal while files are written leaves them as they were") {
    // The source goes to a pipe that nobody opens, so the client waits there with a draft of the header.
    folder.write("out/k.h", "old");
    writeScript("stop", "mkfifo out/k.cpp\n"
                        "{ until ls -A out | grep -q part; do kill -0 $$ || exit; sleep 0.01; done; kill $$; } &\n"
                        "exec \"$@\"");
    CHECK(statusOf("export k.yaml --target cpu", "./stop") == 128 + SIGTERM);
    CHECK(folder.list("out") == Names{"k.cpp", "k.h"});
    CHECK(folder.read("out/k.h") == "old");
    CHECK(folder.list("tmp").empty());
}

TEST_CASE_METHOD(Endings, "a run that ends by itself leaves no temporary file") {
    CHECK(statusOf("run k.yaml --target cpu", "") == 0);
    CHECK(statusOf("run absent.yaml", "") == 2);
    CHECK(folder.list("tmp").empty());
}

TEST_CASE_METHOD(Endings, "a sample that is too large is refused before it takes any memory") {
    // Room for the client, and not for millions of tensors.
    const auto refused = [&](const std::string& arguments) {
        return refusal(2, "run " + arguments, "ulimit -d 700000;");
    };
    CHECK_THAT(refused("k.yaml --set items=1000000000"), Contains("the most is 4194304"));
    CHECK_THAT(refused("k.yaml --set items=4000000 --set n=10000000"), Contains("the sample needs"));
    folder.write("rows.yaml",
                 "{inputs: {x: 'u8[N, 0]', z: 'list f32[1]'}, compute: y = unbind(x).sum() + z, outputs: y}");
    CHECK_THAT(refused("rows.yaml --set N=1000000000"), Contains("the most is 4194304"));
}
