#include "io/replace.hpp"
#include "job.hpp"
#include "signals.hpp"
#include "tuning/tuner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unistd.h>
#include <utility>

namespace tileroll::client {
namespace {

std::string durationOf(double seconds) {
    return seconds < 1e-3 ? fmt::format("{:.2f} us", seconds * 1e6) : fmt::format("{:.2f} ms", seconds * 1e3);
}

/// "tile: [64, 64], vector: 8".
std::string inOneLine(const Schedule& schedule) {
    if (schedule == Schedule{})
        return "the default";
    std::string text = toYaml(schedule);
    text.pop_back();
    text.erase(0, text.find_first_not_of(' ', text.find('\n') + 1));
    for (std::size_t end = 0; (end = text.find('\n')) != std::string::npos;)
        text.replace(end, text.find_first_not_of(' ', end + 1) - end, ", ");
    return text;
}

std::int64_t countTimed(const SearchResult& result) {
    return std::ranges::count(result.trials, 0, [](const ScheduleTrial& trial) { return trial.outcome.index(); });
}

void drawProgress(const SearchResult& soFar, double spent) {
    constexpr int width = 24;
    const std::string done(static_cast<std::size_t>(std::lround(spent * width)), '#');
    fmt::print(stderr, "\r[{:.<{}}] {:3.0f}%  {} timed, best {} ({:.2f}x)\033[K", done, width, 100 * spent,
               countTimed(soFar), durationOf(soFar.bestSeconds), soFar.defaultSeconds / soFar.bestSeconds);
}

class Tune : public Command {
    void declare(Options& options) override {
        options.push_back({"file", "FILE", "A description", &file_});
        job_.declareTarget(options);
        job_.declareData(options);
        job_.declareSchedule(options);
        options.push_back({"--seconds", "S", "The time budget (default: 60)", &seconds_});
        options.push_back({"-o,--output", "FILE", "Also save the schedule block there", &output_});
        options.push_back({"-v,--verbose", "", "List every candidate, with its time or why it has none", &verbose_});
    }

    void run(Report& report) override {
        requireSpared(file_, "--output", output_);
        const Target target = job_.targetToRun();
        prepareToTime(target, seconds_);
        const Job job(file_, job_);
        const CompileOptions compile = job.compileOptions(target);
        const SearchResult result = search(job, compile);

        const std::string block =
            fmt::format("# {} on {}: {}, and {} by default ({:.2f}x); {} of {} timed{}\n{}", job.fileStem(),
                        describe(target), durationOf(result.bestSeconds), durationOf(result.defaultSeconds),
                        result.defaultSeconds / result.bestSeconds, countTimed(result),
                        counted(std::ssize(result.trials), "schedule"), wasInterrupted() ? ", then interrupted" : "",
                        toYaml(result.best));
        if (result.machineWasBusy)
            Report::warn({"the CPU was busy with other work, so this schedule may not suit an idle one"});
        report.print(block);
        report.json.add("name", job.program().name())
            .add("target", nameOf(target.kind))
            .add("schedule", toYaml(result.best))
            .add("seconds", result.bestSeconds)
            .add("default_seconds", result.defaultSeconds)
            .add("interrupted", wasInterrupted())
            .add("busy", result.machineWasBusy)
            .add("trials", listTrials(result, *compile.schedule));
        if (!output_.empty())
            replaceFile(output_, block);
    }

    SearchResult search(const Job& job, const CompileOptions& compile) const {
        const bool showsBar = isatty(STDERR_FILENO) != 0;
        bool started = false;
        const auto progress = [&](const SearchResult& soFar, double spent) {
            if (!std::exchange(started, true)) // Until the default is timed there is nothing to keep.
                forgiveOneInterrupt();
            if (showsBar)
                drawProgress(soFar, spent);
            return !wasInterrupted();
        };
        SearchResult result = tune(job.program(), compile, job.data().inputs, {seconds_, progress});
        if (showsBar)
            fmt::print(stderr, "\r\033[K");
        // Ctrl-C reaches the compiler too, whose failure is then no news.
        if (wasInterrupted() && std::holds_alternative<Rejection>(result.trials.back().outcome))
            result.trials.pop_back();
        return result;
    }

    std::vector<Json> listTrials(const SearchResult& result, const Schedule& given) const {
        std::vector<Json> list;
        for (const auto& [schedule, outcome] : result.trials) {
            const std::string keys = inOneLine(schedule);
            Json& entry = list.emplace_back().add("schedule", keys);
            const auto* rejection = std::get_if<Rejection>(&outcome);
            if (rejection == nullptr)
                entry.add("seconds", std::get<double>(outcome));
            else
                entry.add(rejection->kind == Rejection::Kind::Pruned ? "pruned" : "fault", rejection->reason);
            if (rejection != nullptr && (rejection->kind == Rejection::Kind::Faulty || schedule == given))
                Report::warn({fmt::format("left out {{{}}}: {}", keys, rejection->reason)});
            else if (verbose_)
                fmt::print(stderr, "{:<50} {}\n", keys,
                           rejection != nullptr ? rejection->reason : durationOf(std::get<double>(outcome)));
        }
        return list;
    }

    std::string file_;
    JobOptions job_;
    double seconds_ = 60;
    std::string output_;
    bool verbose_ = false;
};

const Registration tuneCommand = registerCommand<Tune>("tune", "Search for the fastest schedule on your data");

} // namespace
} // namespace tileroll::client
