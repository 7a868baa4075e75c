#pragma once

#include <stop_token>
#include <string>
#include <vector>

namespace tileroll {

struct ChildProcess {
    /// The first word is the program's path.
    std::vector<std::string> command;
    /// The file that takes all that it prints.
    std::string log;
    /// As `wait` gives it, or 0 if this process ignores SIGCHLD and so is told none.
    int status = 0;
};

/// Starts them all, and waits for them all. On a request to stop it kills them, and what they started, and throws.
void runSideBySide(std::vector<ChildProcess>& children, const std::stop_token& stop);

/// The processors that this thread may run on.
int usableProcessors();

} // namespace tileroll
