#include "sections/terms.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tileroll {
namespace {

constexpr const char* sectionKinds[] = {"elementwise", "reduction", "rows",    "product",  "scan",
                                        "sort",        "search",    "scatter", "attention"};

std::string listOf(std::span<const Expr> expressions) {
    std::string text;
    for (const Expr& e : expressions)
        text += (text.empty() ? "" : ", ") + toString(e);
    return text;
}

std::string loopsOver(std::span<const Expr> axes) {
    std::string text;
    for (const Expr& axis : axes)
        text += fmt::format("{} {} < {}", text.empty() ? " for" : ",", toString(axis), toString(extentOf(axis)));
    return text;
}

std::string suffixFor(const Expr& condition) {
    return condition.isTrue() ? "" : " if " + toString(condition);
}

class SectionPrinter {
public:
    explicit SectionPrinter(const std::vector<Buffer>& buffers) : buffers_(buffers) {}

    std::string print(const Section& section) {
        text_ = fmt::format("  {} section {}{}{}\n", sectionKinds[static_cast<int>(section.kind)], section.name,
                            section.perItem ? ", per item," : "", loopsOver(section.axes));
        for (const Read& size : section.sizes)
            line(2, toString(size.result), elementOf(size.access));
        for (const Pass& pass : section.passes)
            print(pass);
        return text_;
    }

private:
    void print(const Pass& pass, std::size_t depth = 2) {
        if (!pass.axes.empty())
            text_ += fmt::format("{}{}\n", std::string(2 * depth++ - 1, ' '), loopsOver(pass.axes));
        for (const Pass& scores : pass.scores)
            print(scores, depth);
        if (pass.sortedPlace)
            line(depth, define(pass.sortedPlace), "the point with the next key");
        for (const Read& read : pass.reads)
            line(depth, define(read.result), elementOf(read.access) + suffixFor(read.access.condition));
        for (const Reduction& reduction : pass.reductions)
            line(
                depth, define(reduction.result),
                reduction.kind == ReduceKind::LogSumExp
                    ? fmt::format("sum(exp({} - its maximum) * {})", show(reduction.terms[0]), show(reduction.terms[1]))
                    : fmt::format("{}({})", ruleOf(reduction.kind).name, show(reduction.terms.front())));
        if (pass.key)
            line(depth, "key", show(pass.key));
        for (const RunningFold& scan : pass.scans) {
            std::vector<std::string> results, terms;
            for (std::size_t part = 0; part < scan.results.size(); ++part) {
                results.push_back(define(scan.results[part]));
                terms.push_back(show(scan.terms[part]));
            }
            line(depth, fmt::to_string(fmt::join(results, ", ")),
                 fmt::format("{} so far({})", ruleOf(scan.kind).name, fmt::join(terms, ", ")));
        }
        for (const Write& write : pass.writes)
            line(depth, elementOf(write.access),
                 (write.combine ? fmt::format("{}(itself, {})", ruleOf(*write.combine).name, show(write.value))
                                : show(write.value)) +
                     suffixFor(substitute(write.access.condition, names_)));
    }

    void line(std::size_t depth, const std::string& target, const std::string& value) {
        text_ += fmt::format("{}{} = {}\n", std::string(2 * depth, ' '), target, value);
    }

    /// Locals share the names of buffers and of one another, so each is shown with its number.
    std::string define(const Expr& local) {
        Variable numbered = *local.asVariable();
        numbered.name += "'" + std::to_string(numbered.id);
        names_.emplace(local, variable(numbered));
        return numbered.name;
    }

    std::string show(const Expr& e) const { return toString(substitute(e, names_)); }

    std::string elementOf(const Access& access) const {
        std::vector<Expr> index;
        for (const Expr& position : access.index)
            index.push_back(substitute(position, names_));
        return fmt::format("{}[{}]", buffers_[static_cast<std::size_t>(access.buffer)].name, listOf(index));
    }

    const std::vector<Buffer>& buffers_;
    Substitution names_;
    std::string text_;
};

} // namespace

std::string toString(const Launches& launches) {
    std::string text;
    for (const Buffer& buffer : launches.buffers)
        if (buffer.isTemporary())
            text += fmt::format("temporary {}: {}{}[{}]\n", buffer.name, buffer.perItem ? "list " : "",
                                nameOf(buffer.types[0]), listOf(sections::sizesOf(buffer)));
    int number = 0;
    for (const Launch& launch : launches.launches) {
        text += fmt::format("launch {}{}\n", ++number, suffixFor(launch.condition));
        for (const Section& section : launch.sections)
            text += SectionPrinter(launches.buffers).print(section);
    }
    return text;
}

} // namespace tileroll
