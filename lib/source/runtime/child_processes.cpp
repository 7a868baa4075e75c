#include "runtime/child_processes.hpp"

#include "runtime/fork_guard.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace tileroll {
namespace {

class Running {
public:
    /// A process group of its own lets us kill its children too, and keeps the terminal's Ctrl-C from it.
    Running(ChildProcess& child, bool ownGroup) : child_(child), ownGroup_(ownGroup) {
        std::vector<char*> words;
        for (std::string& word : child.command)
            words.push_back(word.data());
        words.push_back(nullptr);

        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, child.log.c_str(), O_WRONLY | O_CREAT,
                                         S_IRUSR | S_IWUSR);
        posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
        posix_spawnattr_t attributes;
        posix_spawnattr_init(&attributes);
        posix_spawnattr_setflags(&attributes, ownGroup ? POSIX_SPAWN_SETPGROUP : 0);
        const int failure = posix_spawn(&id_, words[0], &actions, &attributes, words.data(), environ);
        posix_spawnattr_destroy(&attributes);
        posix_spawn_file_actions_destroy(&actions);
        if (failure != 0)
            throw EnvironmentError(fmt::format("cannot start {}: {}", words[0], std::strerror(failure)));
    }
    Running(const Running&) = delete;
    Running& operator=(const Running&) = delete;

    ~Running() {
        if (hasEnded_)
            return;
        kill(ownGroup_ ? -id_ : id_, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(id_, nullptr, 0));
    }

    bool hasEnded() { return hasEnded_ = hasEnded_ || waitpid(id_, &child_.status, WNOHANG) != 0; }

private:
    ChildProcess& child_;
    bool ownGroup_;
    pid_t id_ = 0;
    bool hasEnded_ = false;
};

} // namespace

void runSideBySide(std::vector<ChildProcess>& children, const std::stop_token& stop) {
    std::vector<std::unique_ptr<Running>> running;
    for (ChildProcess& child : children)
        running.push_back(std::make_unique<Running>(child, stop.stop_possible()));
    const ForkGuard::Lifted lifted;
    for (const std::unique_ptr<Running>& process : running)
        for (; !process->hasEnded(); std::this_thread::sleep_for(std::chrono::milliseconds(2)))
            if (stop.stop_requested())
                throw Error("the compile was stopped");
}

int usableProcessors() {
    cpu_set_t processors;
    return sched_getaffinity(0, sizeof processors, &processors) == 0 ? CPU_COUNT(&processors) : 1;
}

} // namespace tileroll
