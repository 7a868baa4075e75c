// What most subcommands share: a description, how to compile it, and the data to run it on.
#pragma once

#include "command.hpp"
#include "data_files.hpp"
#include "description/description.hpp"
#include "support/target_kinds.hpp"

#include <tileroll/kernel.hpp>

namespace tileroll::client {

struct JobOptions {
    std::string target{};
    std::string architecture{};
    std::vector<std::string> schedule{};
    std::vector<std::string> settings{};
    std::vector<std::string> inputs{};
    std::int64_t seed = 0;

    /// --target and --arch.
    void declareTarget(Options& options);
    /// --schedule.
    void declareSchedule(Options& options);
    /// --input, --set and --seed.
    void declareData(Options& options);

    /// For a command that runs the kernel: by default a GPU, else the CPU.
    Target targetToRun() const;
    /// For one that only generates it: by default the GPU present, else gfx90a. A GPU's architecture is settled.
    Target targetToGenerate() const;
};

class Job {
public:
    /// Reads the description, and checks --schedule and --set against it.
    Job(const std::string& file, JobOptions options);

    const Program& program() const { return description_.program; }
    const ir::Program& ir() const { return program().ir(); }
    /// With the description's schedule and the overrides.
    CompileOptions compileOptions(const Target& target) const { return {target, schedule_}; }
    /// Read or made afresh by each call. A sample is quicker to make without its values.
    Data data(bool needsValues = true) const;
    /// The program's name, made fit to start the name of a file.
    std::string fileStem() const;

private:
    std::string file_;
    JobOptions options_;
    Description description_;
    Schedule schedule_;
    Sample settings_;
};

/// Throws Error if the file that `option` names is the description itself.
void requireSpared(const std::string& description, std::string_view option, const std::string& output);

/// Checks the options of a command that measures time. Call it before any kernel runs.
void prepareToTime(const Target& target, double seconds);

} // namespace tileroll::client
