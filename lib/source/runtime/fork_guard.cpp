#include "runtime/fork_guard.hpp"

#include <tileroll/unstable/expression.hpp>

#include <pthread.h>

namespace tileroll {
namespace {

pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
pthread_once_t watching = PTHREAD_ONCE_INIT;
thread_local int depth = 0;

void watchForks() {
    // Later handlers run first. Ours must come before the one that locks the table of expressions, which a guarded
    // thread may need in order to finish.
    [[maybe_unused]] const Expr makesTheTable = 0;
    pthread_atfork([] { pthread_rwlock_wrlock(&gate); }, [] { pthread_rwlock_unlock(&gate); },
                   [] { pthread_rwlock_init(&gate, nullptr); });
}

} // namespace

ForkGuard::ForkGuard() {
    pthread_once(&watching, watchForks);
    if (depth++ == 0)
        pthread_rwlock_rdlock(&gate);
}

ForkGuard::~ForkGuard() {
    if (--depth == 0)
        pthread_rwlock_unlock(&gate);
}

ForkGuard::Lifted::Lifted() {
    if (depth > 0)
        pthread_rwlock_unlock(&gate);
}

ForkGuard::Lifted::~Lifted() {
    if (depth > 0)
        pthread_rwlock_rdlock(&gate);
}

} // namespace tileroll
