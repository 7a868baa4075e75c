#include "signals.hpp"

#include "io/replace.hpp"
#include "runtime/system.hpp"

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <semaphore.h>
#include <sstream>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace tileroll::client {
namespace {

namespace fs = std::filesystem;

std::atomic<int> endingSignal = 0;
std::atomic<bool> forgives = false;
std::atomic<bool> interrupted = false;
sem_t signalled;
std::string temporaryFolder;

void onSignal(int signal) {
    if (signal == SIGINT && forgives.exchange(false))
        interrupted = true;
    else if (int none = 0; endingSignal.compare_exchange_strong(none, signal))
        sem_post(&signalled);
}

/// A signal that was ignored, as under nohup, stays so.
void handle(int signal, void (*handler)(int), bool evenIfIgnored = false) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN && !evenIfIgnored)
        return;
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, nullptr);
}

/// Whether there was one. Their own children then become ours.
bool killChildren() {
    bool found = false;
    std::error_code failure;
    for (fs::directory_iterator process("/proc", failure), end; !failure && process != end;
         process.increment(failure)) {
        // "id (name) state parent ..."
        std::string status;
        std::getline(std::ifstream(process->path() / "stat"), status);
        char state = 0;
        pid_t parent = 0;
        if (!(std::istringstream(status.substr(status.rfind(')') + 1)) >> state >> parent) || parent != getpid() ||
            state == 'Z')
            continue;
        if (const pid_t child = std::stoi(status); kill(child, SIGKILL) == 0) {
            // The thread that started it must still learn that it failed, or it would cache half a library.
            siginfo_t ignored{};
            waitid(P_PID, static_cast<id_t>(child), &ignored, WEXITED | WNOWAIT);
            found = true;
        }
    }
    return found;
}

/// Whether it was still there.
bool removeTemporaryFolder() {
    std::error_code failure;
    const std::uintmax_t removed = temporaryFolder.empty() ? 0 : fs::remove_all(temporaryFolder, failure);
    return failure ? failure == std::errc::directory_not_empty || failure == std::errc::no_such_file_or_directory
                   : removed > 0;
}

/// On a thread of its own, since a handler may call next to nothing.
void endWhenSignalled() {
    TEMP_FAILURE_RETRY(sem_wait(&signalled));
    Replacement::abandonAll();
    // The other threads run on, and can start compilers until the folder is gone.
    while (killChildren() || removeTemporaryFolder()) {
    }
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
    std::signal(endingSignal, SIG_DFL);
    std::raise(endingSignal);
    // The first process of a container survives that.
    std::_Exit(128 + endingSignal);
}

} // namespace

void cleanUpOnSignals() {
    const std::string parent = environment("TMPDIR");
    // Where it cannot be made, whatever needs a temporary file says so.
    if (std::string folder = (parent.empty() ? "/tmp" : parent) + "/tileroll-XXXXXX"; mkdtemp(folder.data())) {
        temporaryFolder = folder;
        setenv("TMPDIR", folder.c_str(), 1);
    }
    std::atexit([] {
        yieldToSignal();
        removeTemporaryFolder();
    });
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sem_init(&signalled, 0, 0);
    std::thread(endWhenSignalled).detach();
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGALRM, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU})
        handle(signal, onSignal);
    // Past `ulimit -f`, a write then fails as it does on a full disk.
    handle(SIGXFSZ, [](int) {});
}

void forgiveOneInterrupt() {
    forgives = true;
    handle(SIGINT, onSignal, true);
}

bool wasInterrupted() {
    return interrupted;
}

void yieldToSignal() {
    while (endingSignal != 0)
        pause();
}

} // namespace tileroll::client
