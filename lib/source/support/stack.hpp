// Recursion over an expression is as deep as the user's program is long, and the caller's stack may be of any size.
// So the stack grows in segments. Each way into the generator goes through `withStackRoom`, and each function that
// recurses over expressions begins
//
//     if (stackIsLow())
//         return onNewStack([&] { return itself(...); });
#pragma once

#include <functional>
#include <optional>

namespace tileroll {

/// In bytes. 0 on a stack that is not the thread's own, such as a coroutine's.
std::size_t stackLeft();

/// Otherwise there is room for what the language's limits bound, such as brackets and syntax trees.
inline bool stackIsLow() {
    return stackLeft() < std::size_t{4} << 20;
}

/// Runs `work` on a new segment, and waits for it. Exceptions pass through.
void onNewStack(const std::function<void()>& work);

template <class Work, class Result = std::invoke_result_t<Work>>
    requires(!std::is_void_v<Result>)
Result onNewStack(const Work& work) {
    std::optional<Result> result;
    onNewStack([&] { result.emplace(work()); });
    return std::move(result).value();
}

inline void withStackRoom(const std::function<void()>& work) {
    stackIsLow() ? onNewStack(work) : work();
}

} // namespace tileroll
