#include "runtime/compile_thread.hpp"

#include "runtime/fork_guard.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <atomic>
#include <cstdio>
#include <future>
#include <pthread.h>
#include <thread>
#include <unistd.h>
#include <utility>

namespace tileroll {
namespace {

using namespace std::chrono_literals;

std::atomic<int> abandoned = 0;
[[maybe_unused]] const int forkWatch = pthread_atfork(nullptr, nullptr, [] { abandoned = 0; });

/// The process must not destroy its statics under a thread that still uses them.
void waitForAbandoned() {
    while (abandoned > 0)
        std::this_thread::sleep_for(1ms);
}

struct Job {
    std::function<void(const std::stop_token&)> work;
    std::stop_source stop;
    std::promise<void> done{};
    /// Set by the first of the two threads to leave.
    std::atomic<bool> isAlone = false;

    void run() {
        std::exception_ptr failure;
        {
            const ForkGuard guard;
            try {
                std::exchange(work, {})(stop.get_token());
            } catch (...) {
                failure = std::current_exception();
            }
        }
        failure ? done.set_exception(failure) : done.set_value();
        if (isAlone.exchange(true))
            --abandoned;
    }

    void abandon() {
        stop.request_stop();
        ++abandoned;
        if (isAlone.exchange(true))
            --abandoned;
        else
            std::atexit(waitForAbandoned);
    }
};

} // namespace

void runOnCompileThread(const std::string& subject, std::function<void(const std::stop_token&)> work,
                        const std::function<void()>& poll) {
    const std::shared_ptr<Job> job(
        new Job{std::move(work), poll ? std::stop_source() : std::stop_source(std::nostopstate)});
    std::future<void> done = job->done.get_future();
    std::thread thread;
    try {
        thread = std::thread(&Job::run, job);
    } catch (const std::system_error&) {
        throw EnvironmentError("cannot start a thread to compile on: the process is out of threads or memory");
    }
    const auto slowFrom = std::chrono::steady_clock::now() + 2s;
    try {
        for (bool isDone = false, isSlow = false; !isDone;) {
            isDone = done.wait_for(pollInterval) == std::future_status::ready;
            if (poll)
                poll();
            if (!isDone && std::chrono::steady_clock::now() > slowFrom && !std::exchange(isSlow, true) &&
                isatty(STDERR_FILENO) != 0)
                std::fputs(fmt::format("tileroll: compiling {}\n", subject).c_str(), stderr);
        }
    } catch (...) {
        job->abandon();
        thread.detach();
        // Time to end the compiler and remove its files, in case the process is about to die of a signal.
        done.wait_for(300ms);
        throw;
    }
    thread.join();
    done.get();
}

} // namespace tileroll
