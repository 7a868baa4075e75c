#include "job.hpp"
#include "runtime/backend.hpp"
#include "runtime/cache.hpp"

#include <fmt/format.h>

namespace tileroll::client {
namespace {

class Info : public Command {
    void declare(Options&) override {}

    void run(Report& report) override {
        // Naming an architecture keeps a backend from asking for a device that may be absent.
        const std::vector<Target> targets{Target::named("cpu"), Target::named("emulate"),
                                          Target::named("amd", "gfx90a"), Target::named("nvidia", "sm_90"),
                                          Target::named("sycl", "sg16")};
        Json all;
        for (const Target& target : targets) {
            report.print(nameOf(target.kind) + "\n");
            Json facts;
            for (const auto& [label, value] : backendFor(target)->describe()) {
                report.print(fmt::format("  {:<14} {}\n", label, value));
                facts.add(label, value);
            }
            all.add(nameOf(target.kind), facts);
        }
        const std::string automatic = nameOf(Target::named("auto").kind);
        const std::string cache = Cache::ofUser().describe();
        report.print(fmt::format("{:<16} {}\n{:<16} {}\n", "auto", automatic, "cache", cache));
        report.json.add("targets", all).add("auto", automatic).add("cache", cache);
    }
};

const Registration infoCommand = registerCommand<Info>("info", "List the targets and compilers that this machine has");

} // namespace
} // namespace tileroll::client
