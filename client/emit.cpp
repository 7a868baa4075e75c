#include "explain/steps.hpp"
#include "job.hpp"
#include "lowering/recipe.hpp"

namespace tileroll::client {
namespace {

class Emit : public Command {
    void declare(Options& options) override {
        options.push_back({"file", "FILE", "A description", &file_});
        job_.declareTarget(options);
        job_.declareSchedule(options);
        options.push_back({"--after", "TRANSFORM", "Print the loop nest after this transform instead", &after_});
        options.push_back({"--all-paths", "", "Include the paths for strided and differently typed items", &allPaths_});
    }

    void run(Report& report) override {
        const Job job(file_, job_);
        const CompileOptions options = job.compileOptions(job_.targetToGenerate());
        const Coverage coverage = allPaths_ ? Coverage::Complete : Coverage::Dense;
        if (!after_.empty()) {
            const Step step = stepAfter(trace(job.ir(), options, coverage), after_);
            report.print(step.loopNest);
            report.json.add("transform", step.transform).add("loop_nest", step.loopNest);
            return;
        }
        const Recipe recipe = generate(job.ir(), options, coverage);
        Report::warn(recipe.warnings);
        report.print(recipe.source);
        report.json.add("source", recipe.source);
    }

    std::string file_;
    JobOptions job_;
    std::string after_;
    bool allPaths_ = false;
};

const Registration emitCommand = registerCommand<Emit>("emit", "Print the kernel's source");

} // namespace
} // namespace tileroll::client
