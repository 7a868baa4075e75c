#include "support/stack.hpp"

#include <tileroll/error.hpp>

#include <cstdint>
#include <exception>
#include <pthread.h>

namespace tileroll {
namespace {

constexpr std::size_t segmentBytes = 16 << 20;

struct Job {
    const std::function<void()>* work;
    std::exception_ptr failure;
};

void* runJob(void* pointer) {
    auto* job = static_cast<Job*>(pointer);
    try {
        (*job->work)();
    } catch (...) {
        job->failure = std::current_exception();
    }
    return nullptr;
}

} // namespace

std::size_t stackLeft() {
    thread_local void* lowest = nullptr;
    thread_local std::size_t size = 0;
    if (pthread_attr_t attributes; lowest == nullptr && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &lowest, &size);
        pthread_attr_destroy(&attributes);
    }
    const std::size_t left =
        reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - reinterpret_cast<std::uintptr_t>(lowest);
    return left <= size ? left : 0;
}

void onNewStack(const std::function<void()>& work) {
    Job job{&work, nullptr};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, segmentBytes);
    pthread_t thread{};
    const int status = pthread_create(&thread, &attributes, runJob, &job);
    pthread_attr_destroy(&attributes);
    if (status != 0)
        throw EnvironmentError("cannot start a thread for the generator: the process is out of threads or memory");
    pthread_join(thread, nullptr);
    if (job.failure)
        std::rethrow_exception(job.failure);
}

} // namespace tileroll
