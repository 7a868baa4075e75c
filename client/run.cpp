#include "trial.hpp"

#include "io/tensor_file.hpp"
#include "reference/numbers.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

namespace tileroll::client {
namespace {

std::string firstValuesOf(const TensorView& tensor) {
    constexpr std::int64_t shown = 6;
    std::string text;
    Odometer at(tensor);
    for (std::int64_t i = 0; i < std::min(elementCount(tensor), shown); ++i, at.advance()) {
        const char* element = elementAt(tensor, at.offset());
        text += isFloat(tensor.type) ? fmt::format(" {:.5g}", reference::loadReal(tensor.type, element))
                                     : fmt::format(" {}", reference::loadInteger(tensor.type, element));
    }
    return elementCount(tensor) > shown ? text + " ..." : text;
}

void preview(const ir::Program& program, const Arguments& results, const Report& report) {
    constexpr std::size_t shown = 3;
    for (const ir::Output& output : program.outputs) {
        const Buffer& buffer = program.buffers[output.buffer];
        const std::vector<TensorView>& tensors = results.tensors.at(buffer.name);
        for (std::size_t item = 0; item < std::min(tensors.size(), shown); ++item)
            report.print(fmt::format("  {}{}: {} {}\n", buffer.name, buffer.perItem ? fmt::format(".{}", item) : "",
                                     describe(tensors[item]), firstValuesOf(tensors[item])));
        if (tensors.size() > shown)
            report.print(fmt::format("  {}: {} more\n", buffer.name, tensors.size() - shown));
    }
}

class Run : public Command {
    void declare(Options& options) override {
        options.push_back({"file", "FILE", "One or more descriptions", &files_});
        job_.declareTarget(options);
        job_.declareData(options);
        job_.declareSchedule(options);
        options.push_back({"-o,--output", "FILE", "Write every output to a safetensors file", &output_});
        options.push_back({"--check", "", "Compare with the reference interpreter", &check_});
    }

    void run(Report& report) override {
        if (files_.size() > 1 && !output_.empty())
            throw Error("--output holds the outputs of one description, and there are several");
        report.forEachFile(files_, [&](const std::string& file, Report& one) { runFile(file, one); });
    }

    void runFile(const std::string& file, Report& report) const {
        requireSpared(file, "--output", output_);
        for (const std::string& input : job_.inputs)
            if (std::error_code absent; TensorFile::isIndex(input) &&
                                        std::filesystem::equivalent(input.substr(input.find('=') + 1), output_, absent))
                throw Error("--output writes one safetensors file, which would replace the index: name another file");
        const Job job(file, job_);
        Trial trial(job, job_.targetToRun(), check_);
        trial.summarise(report);
        if (!output_.empty())
            writeOutputs(output_, job.ir(), trial.workload.fetch(), trial.data);
        else if (!check_ && !report.wantsJson)
            preview(job.ir(), trial.workload.fetch(), report);
        if (check_)
            trial.check(report);
    }

    std::vector<std::string> files_;
    JobOptions job_;
    std::string output_;
    bool check_ = false;
};

const Registration runCommand = registerCommand<Run>("run", "Run a description on its sample or on your data");

} // namespace
} // namespace tileroll::client
