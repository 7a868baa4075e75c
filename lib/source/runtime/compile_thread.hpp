#pragma once

#include <chrono>
#include <functional>
#include <stop_token>
#include <string>

namespace tileroll {

/// How long a thread that waits for a compile goes without calling its `poll`.
constexpr std::chrono::milliseconds pollInterval{50};

/// Runs `work` on a thread of its own, under a ForkGuard, and waits. After two seconds it tells a terminal that it is
/// compiling `subject`. Meanwhile it calls `poll`, if there is one. If that throws, `work` is asked to stop and may
/// outlive the call, so it must then own all that it uses.
void runOnCompileThread(const std::string& subject, std::function<void(const std::stop_token&)> work,
                        const std::function<void()>& poll = {});

} // namespace tileroll
