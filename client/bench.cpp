#include "limits.hpp"
#include "trial.hpp"
#include "tuning/stopwatch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

namespace tileroll::client {
namespace {

/// Something to time, and the seconds that it took in each round.
class Contender {
public:
    Contender(Limit limit, Stopwatch& stopwatch)
        : name(std::move(limit.name)), time_(stopwatch.timerFor(std::move(limit.enqueue))) {}

    void runRound() {
        const double seconds = time_();
        seconds_.insert(std::ranges::upper_bound(seconds_, seconds), seconds);
    }

    double median() const { return quantile(0.5); }
    /// Half the distance between the quartiles, as a share of the median.
    double spread() const { return (quantile(0.75) - quantile(0.25)) / 2 / median(); }

    std::string name;

private:
    double quantile(double share) const {
        return seconds_[std::lround(share * static_cast<double>(seconds_.size() - 1))];
    }

    std::function<double()> time_;
    std::vector<double> seconds_;
};

/// Taking turns spreads the machine's moods evenly.
void alternate(std::vector<Contender>& contenders, double seconds) {
    constexpr int leastRounds = 5;
    const auto start = std::chrono::steady_clock::now();
    const auto elapsed = [&] {
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    for (int round = 0; round < leastRounds || elapsed() < seconds; ++round)
        for (Contender& contender : contenders)
            contender.runRound();
}

std::string lineFor(const Contender& contender, std::int64_t bytes, std::int64_t operations) {
    const double seconds = contender.median();
    const auto rate = [&](std::int64_t amount, const char* unit) {
        return amount == 0 ? "" : fmt::format("  {:8.1f} {}", static_cast<double>(amount) / seconds / 1e9, unit);
    };
    return fmt::format("  {:<18} {:9.2f} {} ±{:3.0f}%{}{}\n", contender.name, seconds * (seconds < 1e-3 ? 1e6 : 1e3),
                       seconds < 1e-3 ? "us" : "ms", 100 * contender.spread(), rate(bytes, "GB/s"),
                       rate(operations, "GFLOP/s"));
}

class Bench : public Command {
    void declare(Options& options) override {
        options.push_back({"file", "FILE", "One or more descriptions", &files_});
        job_.declareTarget(options);
        job_.declareData(options);
        job_.declareSchedule(options);
        options.push_back({"--seconds", "S", "How long to measure each (default: 1)", &seconds_});
        options.push_back({"--check", "", "Compare with the reference interpreter first", &check_});
    }

    void run(Report& report) override {
        prepareToTime(job_.targetToRun(), seconds_);
        report.forEachFile(files_, [&](const std::string& file, Report& one) { measure(Job(file, job_), one); });
    }

    void measure(const Job& job, Report& report) const {
        Trial trial(job, job_.targetToRun(), check_);
        trial.summarise(report);
        if (check_)
            trial.check(report);
        if (report.status != Status::Success)
            return;
        const Backend& backend = trial.workload.backend();
        const Demand demand = demandOf(job.ir(), trial.workload.fetch());
        const std::int64_t threads = job.compileOptions({}).schedule->workgroups;
        const bool hasPeak = demand.operations > 0 && backend.target().kind == Target::Kind::Cpu;

        Stopwatch stopwatch(backend);
        std::vector<Contender> contenders{{{"kernel", [&] { trial.plan.launch(); }}, stopwatch}};
        for (const Limit& copy : copiesOf(demand.bytes, backend, threads))
            contenders.emplace_back(copy, stopwatch);
        if (hasPeak)
            contenders.emplace_back(multiplyAdds(demand.operations, backend, threads), stopwatch);
        alternate(contenders, seconds_);
        if (stopwatch.wasBusy())
            Report::warn({"the CPU was busy with other work, so these times say little"});

        const Contender& kernel = contenders.front();
        const Contender& copy = *std::ranges::min_element(contenders.begin() + 1, contenders.end() - (hasPeak ? 1 : 0),
                                                          {}, &Contender::median);
        const Contender& limit = hasPeak && contenders.back().median() > copy.median() ? contenders.back() : copy;
        const double percent = 100 * limit.median() / kernel.median();
        report.print(lineFor(kernel, demand.bytes, demand.operations) + lineFor(copy, demand.bytes, 0) +
                     (hasPeak ? lineFor(contenders.back(), 0, demand.operations) : "") +
                     fmt::format("  {:.0f}% of the limit ({})\n", percent, limit.name));
        report.json.add("seconds", kernel.median())
            .add("spread", kernel.spread())
            .add("bytes", demand.bytes)
            .add("flops", demand.operations)
            .add("limit", limit.name)
            .add("limit_seconds", limit.median())
            .add("limit_spread", limit.spread())
            .add("percent_of_limit", percent);
    }

    std::vector<std::string> files_;
    JobOptions job_;
    double seconds_ = 1;
    bool check_ = false;
};

const Registration benchCommand = registerCommand<Bench>("bench", "Time a description against the machine's limit");

} // namespace
} // namespace tileroll::client
