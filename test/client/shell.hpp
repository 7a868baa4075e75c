// Runs the real executable, as a user does, in a folder of its own.
#pragma once

#include "io/tensor_file.hpp"
#include "support/scratch_folder.hpp"
#include "support/tensors.hpp"

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include <sys/wait.h>

namespace tileroll::test {

struct Answer {
    int status;
    std::string out;
    std::string error;

    nlohmann::json json() const { return nlohmann::json::parse(out); }
};

struct Shell {
    Answer ask(const std::string& arguments, const std::string& environment = "") const {
        return execute(environment + R"( "${TILEROLL_TEST_CLIENT:-)" TILEROLL_CLIENT R"(}" )" + arguments);
    }

    Answer execute(const std::string& command) const {
        const int status = std::system(("cd '" + folder / "" + "' && { " + command + "; } >stdout 2>stderr").c_str());
        return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, folder.read("stdout"), folder.read("stderr")};
    }

    Answer succeed(const std::string& arguments, const std::string& environment = "") const {
        Answer answer = ask(arguments, environment);
        INFO(arguments << '\n' << answer.error);
        REQUIRE(answer.status == 0);
        return answer;
    }

    /// Its message, if it failed with that status and printed nothing else.
    std::string refusal(int status, const std::string& arguments, const std::string& environment = "") const {
        const Answer answer = ask(arguments, environment);
        INFO(arguments << '\n' << answer.error);
        CHECK(answer.status == status);
        CHECK(answer.out.empty());
        return answer.error;
    }

    std::map<std::string, Values> read(const std::string& name) const {
        TensorFile file(folder / name);
        std::map<std::string, Values> tensors;
        for (const std::string& key : file.names())
            tensors[key] = valuesOf(file.read(key));
        return tensors;
    }

    void writeScript(const std::string& name, const std::string& commands) const {
        folder.write(name, "#!/bin/sh\n" + commands + "\n");
        std::filesystem::permissions(folder / name, std::filesystem::perms::owner_all);
    }

    ScratchFolder folder;
};

} // namespace tileroll::test
