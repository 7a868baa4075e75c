#include "explain/explanation.hpp"
#include "explain/page.hpp"
#include "explain/slow_paths.hpp"
#include "io/replace.hpp"
#include "job.hpp"

#include <tileroll/error.hpp>

namespace tileroll::client {
namespace {

class Explain : public Command {
    void declare(Options& options) override {
        options.push_back({"file", "FILE", "A description", &file_});
        job_.declareTarget(options);
        job_.declareSchedule(options);
        options.push_back({"--all-paths", "", "Include the paths for strided and differently typed items", &allPaths_});
        options.push_back(
            {"--html", "PAGE", "Write a page that steps through the transforms and draws the tiles", &page_});
        job_.declareData(options);
    }

    void run(Report& report) override {
        requireSpared(file_, "--html", page_);
        const Job job(file_, job_);
        const CompileOptions options = job.compileOptions(job_.targetToGenerate());
        Explanation explanation = explain(job.ir(), options, allPaths_ ? Coverage::Complete : Coverage::Dense);
        Report::warn(explanation.warnings);
        try {
            addSlowPaths(slowPathsOf(job.program(), options, job.data(false).inputs), explanation);
        } catch (const Error& error) {
            // The rest needs no sizes.
            explanation.text += std::string("slow paths are not known: ") + error.what() + "\n";
        }
        report.json = explanation.json;
        if (page_.empty()) {
            report.print(explanation.text);
            return;
        }
        const ExplanationPage page =
            pageFor(job.program(), options, explanation.text, [&] { return job.data().inputs; });
        Report::warn(page.warnings);
        replaceFile(page_, page.html);
        report.print("wrote " + page_ + "\n");
        report.json.add("files", std::vector{page_});
    }

    std::string file_;
    JobOptions job_;
    bool allPaths_ = false;
    std::string page_;
};

const Registration explainCommand = registerCommand<Explain>(
    "explain", "Print the launches, paths, tiles and loops that were chosen, and which items are slow");

} // namespace
} // namespace tileroll::client
