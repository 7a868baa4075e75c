#include "explain/explanation.hpp"

#include "explain/wording.hpp"
#include "graph/labels.hpp"
#include "lowering/fit.hpp"
#include "sections/section.hpp"
#include "support/stack.hpp"
#include "support/target_kinds.hpp"
#include "transforms/finalise.hpp"
#include "transforms/finalise/check_budget.hpp"

#include <tileroll/unstable/directives.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace tileroll {
namespace {

std::string brief(const Expr& e) {
    constexpr std::size_t longest = 70;
    return shortened(toString(e), longest);
}

/// Writes a launch's part of the text, and gives its part of the object.
class LaunchExplainer {
public:
    /// `directed` is the graph as a further directive would find it.
    LaunchExplainer(const KernelGraph& graph, const KernelGraph& directed, std::string& text)
        : graph_(graph), directed_(directed), text_(text) {}

    Json run() {
        const Estimate estimate = estimateResources(graph_);
        const bool gpu = graph_.machine.hasWorkitems;
        text_ += fmt::format("\nkernel {}: {}{}\n", graph_.name,
                             graph_.persistent ? "persistent workgroups" : "a workgroup per tile",
                             gpu ? fmt::format(", of {} work-items", graph_.workgroupSize) : "");
        text_ += fmt::format("  estimate: {} of {} {}registers, {} of {} bytes of {}\n", estimate.registers,
                             graph_.machine.registers, gpu ? "" : "SIMD ", estimate.sharedBytes,
                             graph_.machine.sharedBytes, gpu ? "shared memory" : "stack");
        std::vector<Json> sections;
        for (int section = 0; section < std::ssize(graph_.sections); ++section)
            sections.push_back(explainSection(section));
        return Json()
            .add("name", graph_.name)
            .add("persistent", graph_.persistent)
            .add("workgroup_size", graph_.workgroupSize)
            .add("registers", estimate.registers)
            .add("shared_bytes", estimate.sharedBytes)
            .add("sections", sections);
    }

private:
    Json explainSection(int section) {
        const SectionHeader& header = graph_.sections[section];
        text_ += fmt::format("  section {}{}\n", header.name, header.item ? ", for each item" : "");
        std::vector<Json> paths;
        for (const Path& path : graph_.paths)
            if (path.section == section && !path.chosen.isFalse())
                paths.push_back(explainPath(path));
        return Json().add("name", header.name).add("per_item", header.item.has_value()).add("paths", paths);
    }

    Json explainPath(const Path& path) {
        std::vector<std::string> assumptions;
        for (const Expr& condition : conjunctsOf(path.assumes))
            assumptions.push_back(brief(condition));
        std::vector<std::string> numbers;
        for (const DimensionId number : path.tileNumbers)
            numbers.push_back(graph_.coordinates[number].name + " < " + brief(graph_.coordinates[number].extent));
        text_ += fmt::format("    path {}\n", path.name);
        list("assumes", assumptions.empty() ? std::vector<std::string>{"nothing"} : assumptions);
        list("chose", path.notes);
        list("tiles", numbers);
        std::vector<Json> loops;
        std::vector<std::string> lines;
        if (std::ranges::count(directed_.paths, path.root, &Path::root) > 0)
            explainLoops(path.root, 0, lines, loops);
        list("loops", lines);
        return Json()
            .add("name", path.name)
            .add("assumes", assumptions)
            .add("notes", path.notes)
            .add("tile_numbers", numbers)
            .add("loops", loops);
    }

    void explainLoops(OperationId parent, int depth, std::vector<std::string>& lines, std::vector<Json>& loops) const {
        for (const OperationId id : directed_.control.body(parent)) {
            const auto* loop = directed_.control.find<op::ForLoop>(id);
            if (loop) {
                const std::string extent = loop->end ? brief(loop->end - loop->begin) : "?";
                lines.push_back(fmt::format("{:{}}{} < {}, {}{}", "", 2 * depth, loop->name, extent, nameOf(loop->kind),
                                            loop->reduces ? ", reduces" : ""));
                loops.push_back(Json()
                                    .add("name", loop->name)
                                    .add("depth", depth)
                                    .add("extent", extent)
                                    .add("kind", nameOf(loop->kind))
                                    .add("reduces", loop->reduces));
            }
            explainLoops(id, depth + (loop ? 1 : 0), lines, loops);
        }
    }

    void list(std::string_view heading, const std::vector<std::string>& lines) {
        for (std::size_t i = 0; i < lines.size(); ++i)
            text_ += fmt::format("      {:9}{}\n", i == 0 ? heading : "", lines[i]);
    }

    const KernelGraph& graph_;
    const KernelGraph& directed_;
    std::string& text_;
};

std::vector<Json> explainRejected(const std::vector<Rejected>& candidates, std::string& text) {
    std::vector<Json> rejected;
    text += fmt::format("\nrejected candidates:{}\n", candidates.empty() ? " none" : "");
    for (const Rejected& candidate : candidates) {
        text += fmt::format("  {}: {}\n", candidate.choices, candidate.reason);
        rejected.push_back(Json().add("choices", candidate.choices).add("reason", candidate.reason));
    }
    return rejected;
}

} // namespace

Explanation explain(const ir::Program& program, const CompileOptions& options, Coverage coverage) {
    Explanation result;
    std::vector<KernelGraph> directed;
    const auto keep = [&](const std::string& transform, const std::vector<KernelGraph>& graphs, const auto&) {
        if (transform == directivesFollow || transform.starts_with("directive_"))
            directed = graphs;
    };
    withStackRoom([&] {
        const Fitted fitted = lowerToFit(program, options, coverage, 0, keep);
        const std::string nests =
            toString(launchesOf(program, options.target, options.schedule.value_or(program.schedule)));
        result.text = fmt::format("{} for {}: {}\n\n{}", program.name, describe(options.target),
                                  counted(std::ssize(fitted.graphs), "launch"), nests);
        std::vector<Json> launches;
        for (std::size_t i = 0; i < fitted.graphs.size(); ++i)
            launches.push_back(LaunchExplainer(fitted.graphs[i], directed[i], result.text).run());
        result.json.add("name", program.name)
            .add("target", nameOf(options.target.kind))
            .add("arch", options.target.architecture)
            .add("loop_nests", nests)
            .add("launches", launches)
            .add("rejected", explainRejected(fitted.rejected, result.text));
        result.warnings = program.warnings;
        result.warnings.insert(result.warnings.end(), fitted.warnings.begin(), fitted.warnings.end());
        directed.clear();
    });
    return result;
}

} // namespace tileroll
