#include "lowering/trace.hpp"
#include "runtime/compile.hpp"
#include "support/target_kinds.hpp"
#include "trial.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace tileroll::client {
namespace {

/// Scratch memory is as slow as a spill, whatever the compiler calls it.
std::string describePrivateMemory(const Resources& used) {
    if (used.spilledBytes > 0)
        return fmt::format("{} bytes of spills", used.spilledBytes);
    return used.scratchBytes > 0 ? fmt::format("{} bytes of scratch memory", used.scratchBytes) : "no spills";
}

bool isPresent(const Target& target) try {
    return backendFor(target)->memory().total > 0;
} catch (const EnvironmentError&) {
    return false;
}

class Generate : public Command {
    void declare(Options& options) override {
        options.push_back({"file", "FILE", "A description", &file_});
        options.push_back(
            {"--arch", "ARCH", "A GPU architecture (default: the GPU present, else gfx90a)", &architectures_});
        options.push_back({"--target", "TARGET", "amd, nvidia or sycl (default: that of --arch)", &job_.target});
        options.push_back({"-o,--output", "DIR", "Where to write (default: out)", &folder_});
        job_.declareSchedule(options);
        options.push_back({"--all-paths", "", "Include the paths for strided and differently typed items", &allPaths_});
        options.push_back({"--check", "", "Also run it on every target that this machine has", &check_});
        job_.declareData(options);
    }

    void run(Report& report) override {
        const Job job(file_, job_);
        const std::vector<Target> targets = gpuTargets();
        // Nothing is written until everything has compiled.
        Files files;
        std::vector<Json> kernels;
        for (const Target& target : targets)
            compile(job, target, files, kernels, report);
        const std::vector<Step> steps = trace(job.ir(), job.compileOptions(targets.front()));
        files.emplace_back(job.fileStem() + ".lowered.dot", steps.front().dot);
        files.emplace_back(job.fileStem() + ".dot", steps.back().dot);
        report.json.add("name", job.program().name()).add("kernels", kernels);
        if (check_)
            checkEverywhere(job, targets, report);
        report.write(folder_, files);
    }

    std::vector<Target> gpuTargets() const {
        std::vector<Target> targets;
        for (const std::string& architecture : architectures_.empty() ? std::vector<std::string>(1) : architectures_)
            if (std::ranges::count(targets, architecture, &Target::architecture) == 0)
                targets.push_back(JobOptions{.target = job_.target, .architecture = architecture}.targetToGenerate());
        if (!runsOnGpu(targets.front()))
            throw Error("generate makes code for amd, nvidia or sycl; emit prints that of any target");
        return targets;
    }

    void compile(const Job& job, const Target& target, Files& files, std::vector<Json>& kernels,
                 const Report& report) const {
        const Compiled compiled = compileProgram(job.ir(), job.compileOptions(target), *backendFor(target),
                                                 allPaths_ ? Coverage::Complete : Coverage::Dense);
        Report::warn(compiled.recipe.warnings);
        const std::string stem = job.fileStem() + "." + target.architecture;
        const std::string source(kindOf(target).sourceExtension);
        const bool isFirst = std::ranges::count(files, job.fileStem() + source, &Files::value_type::first) == 0;
        files.emplace_back((isFirst ? job.fileStem() : stem) + source, compiled.recipe.source);
        files.emplace_back(stem + std::string(kindOf(target).binaryExtension), compiled.binary.bytes);
        for (const auto& [entry, used] : compiled.binary.resources) {
            report.print(fmt::format("{} for {}: {} registers, {} bytes of shared memory, {}\n", entry,
                                     target.architecture, used.registers, used.sharedBytes,
                                     describePrivateMemory(used)));
            kernels.push_back(Json()
                                  .add("entry", entry)
                                  .add("arch", target.architecture)
                                  .add("registers", used.registers)
                                  .add("shared_bytes", used.sharedBytes)
                                  .add("scratch_bytes", used.scratchBytes)
                                  .add("spilled_bytes", used.spilledBytes));
        }
    }

    static void checkEverywhere(const Job& job, const std::vector<Target>& generated, Report& report) {
        std::vector<Target> targets;
        targets.reserve(generated.size() + 2);
        for (const Target& target : generated)
            targets.push_back({Target::Kind::Emulate, target.architecture});
        targets.push_back({Target::Kind::Cpu});
        if (const Target automatic = Target::named("auto"); automatic.kind != Target::Kind::Cpu)
            targets.push_back(automatic);
        std::ranges::copy_if(generated, std::back_inserter(targets), [](const Target& target) {
            return target.kind == Target::Kind::Sycl && isPresent(target);
        });
        std::vector<Json> runs;
        for (const Target& target : targets) {
            Report one{report.wantsJson};
            Trial trial(job, target, true);
            trial.summarise(one);
            trial.check(one);
            report.status = std::max(report.status, one.status);
            runs.push_back(one.json);
        }
        report.json.add("runs", runs);
    }

    std::string file_;
    JobOptions job_;
    std::vector<std::string> architectures_;
    std::string folder_ = "out";
    bool allPaths_ = false;
    bool check_ = false;
};

const Registration generateCommand =
    registerCommand<Generate>("generate", "Write the HIP source, its code objects and its graphs");

} // namespace
} // namespace tileroll::client
