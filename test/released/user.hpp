#pragma once

#include "client/shell.hpp"

namespace tileroll::test {

using Tensors = std::map<std::string, Values>;

/// A folder with a copy of the released files, the descriptions at its top.
struct User : Shell {
    User() {
        const std::filesystem::path released = TILEROLL_SOURCE_DIR "/test/released";
        std::filesystem::copy(released, folder / "", std::filesystem::copy_options::recursive);
        std::filesystem::copy(released / "descriptions", folder / "");
    }

    /// Its object, which must have these keys.
    nlohmann::json object(const std::string& arguments, const std::vector<std::string>& keys) const {
        const nlohmann::json answer = succeed(arguments + " --json").json();
        for (const std::string& key : keys) {
            CAPTURE(arguments, key);
            CHECK(answer.contains(key));
        }
        return answer;
    }
};

} // namespace tileroll::test
