#include "export/export.hpp"
#include "job.hpp"
#include "runtime/compile.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

namespace tileroll::client {
namespace {

class Export : public Command {
    void declare(Options& options) override {
        options.push_back({"file", "FILE", "A description", &file_});
        job_.declareTarget(options);
        job_.declareSchedule(options);
        options.push_back({"-o,--output", "DIR", "Where to write (default: out)", &folder_});
        options.push_back({"--name", "NAME", "The start of every C name (default: the kernel's name)", &name_});
    }

    void run(Report& report) override {
        const Job job(file_, job_);
        const CompileOptions options = job.compileOptions(job_.targetToGenerate());
        const Recipe recipe = recipeFor(job.ir(), options);
        const Exported exported = exportKernel(job.ir(), recipe, options, name_.empty() ? job.program().name() : name_);
        Report::warn(recipe.warnings);
        report.write(folder_,
                     {{exported.name + ".h", exported.header}, {exported.name + exported.extension, exported.source}});
        const std::string command = fmt::to_string(fmt::join(exported.command, " "));
        report.print("compile with: " + command + "\n");
        report.json.add("name", exported.name).add("compile", command);
    }

    /// A GPU's run-time compiler is not needed, but it tells which tiles fit the registers.
    static Recipe recipeFor(const ir::Program& program, const CompileOptions& options) {
        if (kindOf(options.target).reportsRegisters) {
            try {
                return compileProgram(program, options, *backendFor(options.target), Coverage::Complete).recipe;
            } catch (const EnvironmentError& error) {
                Report::warn({std::string("not checked for spills: ") + error.what()});
            }
        }
        return generate(program, options, Coverage::Complete);
    }

    std::string file_;
    JobOptions job_;
    std::string folder_ = "out";
    std::string name_;
};

const Registration exportCommand =
    registerCommand<Export>("export", "Write a source and a C header that need no tileroll");

} // namespace
} // namespace tileroll::client
