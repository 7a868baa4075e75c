#include "explain/graphviz.hpp"
#include "explain/steps.hpp"
#include "io/replace.hpp"
#include "job.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

namespace tileroll::client {
namespace {

class Graph : public Command {
    void declare(Options& options) override {
        options.push_back({"file", "FILE", "A description", &file_});
        job_.declareTarget(options);
        job_.declareSchedule(options);
        options.push_back({"--after", "TRANSFORM", "The graphs after this transform; by default the last", &after_});
        options.push_back({"--all", "", "A file for each transform", &all_});
        options.push_back({"--svg", "", "Draw SVG with Graphviz, as an output named *.svg does", &svg_});
        options.push_back(
            {"-o,--output", "PATH", "The file to write; with --all, the folder (default: out)", &output_});
    }

    void run(Report& report) override {
        if (all_ && !after_.empty())
            throw Error("give --after for one transform or --all for every one, not both");
        requireSpared(file_, "--output", output_);
        const Job job(file_, job_);
        const std::vector<Step> steps = trace(job.ir(), job.compileOptions(job_.targetToGenerate()));
        if (all_) {
            writeAll(job.fileStem(), steps, report);
            return;
        }
        const Step& step = stepAfter(steps, after_);
        const bool isSvg = svg_ || output_.ends_with(".svg");
        const std::string text = isSvg ? svgOf(step.dot) : step.dot;
        report.json.add("transform", step.transform);
        if (output_.empty()) {
            report.print(text);
            report.json.add(isSvg ? "svg" : "dot", text);
        } else {
            replaceFile(output_, text);
            report.json.add("files", std::vector{output_});
        }
    }

    void writeAll(const std::string& stem, const std::vector<Step>& steps, Report& report) const {
        Files files;
        for (std::size_t number = 0; const Step& step : steps) {
            const std::string name = fmt::format("{}.{:02}.{}", stem, number++, step.transform);
            files.emplace_back(name + ".dot", step.dot);
            if (svg_)
                files.emplace_back(name + ".svg", svgOf(step.dot));
        }
        report.write(output_.empty() ? "out" : output_, files);
    }

    std::string file_;
    JobOptions job_;
    std::string after_;
    bool all_ = false;
    bool svg_ = false;
    std::string output_;
};

const Registration graphCommand =
    registerCommand<Graph>("graph", "Print the two graphs and their mapping, as DOT or SVG");

} // namespace
} // namespace tileroll::client
