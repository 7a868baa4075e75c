#include "explain/slow_paths.hpp"

#include "analysis/access_patterns.hpp"
#include "graph/labels.hpp"
#include "interpret/host_values.hpp"
#include "lowering/fit.hpp"
#include "runtime/needs.hpp"
#include "support/stack.hpp"
#include "workload/workload.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace tileroll {
namespace {

// With fewer elements, finding an item's tile costs more than any path through it.
constexpr std::int64_t fewestElements = 1024;

struct Cause {
    std::string reason;
    std::string remedy;
};

bool isOfAlignment(const Expr& assumption) {
    bool found = false;
    walk(assumption, [&](const Expr& e) { return !(found |= e.op() == Op::Mod); });
    return found;
}

/// Looks into why an item has one path of a launch.
class Diagnosis {
public:
    /// `tiled` is the launch's graph while it still declares its tensors.
    Diagnosis(const KernelGraph& tiled, const Path& path, Binding& binding, interpret::HostValues& host,
              const Arguments& arguments)
        : graph_(tiled), path_(path), binding_(binding), host_(host), arguments_(arguments) {
        for (const OperationId id : graph_.control.all<op::Declare>(path.root))
            if (const Storage& storage = graph_[graph_.control.get<op::Declare>(id).storage];
                storage.kind == Storage::Kind::Global && !graph_.buffers[storage.buffer].isTemporary())
                buffers_.insert(storage.buffer);
    }

    std::optional<Cause> of(std::size_t item, const std::vector<Path>& finished) {
        item_ = item;
        if (std::ranges::none_of(buffers_, [&](int id) { return elementCount(viewOf(id)) >= fewestElements; }))
            return std::nullopt;
        if (auto cause = shortAxis())
            return cause;
        if (path_.useVectors)
            return path_.name == "typed" ? otherType() : std::nullopt;
        if (auto cause = refusal(finished))
            return cause;
        auto cause = steps();
        return cause ? cause : otherType();
    }

private:
    const TensorView& viewOf(int id) const {
        const Buffer& buffer = graph_.buffers[id];
        return arguments_.tensors.at(buffer.name).at(buffer.perItem ? item_ : 0);
    }

    std::optional<Cause> shortAxis() {
        std::vector<Expr> runs = path_.runs;
        std::erase_if(runs, [&](const Expr& run) {
            return run.time() != Time::Plan || host_(run, item_).integer() > longestShortAxis;
        });
        const FixedSizes sizes = sizesThatShorten(runs, Needs::shortSizesOf(binding_, item_));
        if (path_.sizeClass > 0 || sizes.empty())
            return std::nullopt;
        const Schedule& schedule = graph_.schedule;
        const std::string otherwise =
            schedule.sizeClasses < 0 ? "take `size_classes: false` out of the schedule"
            : !sizeClassThreshold(schedule)
                ? "take `tile` and `loops` out of the schedule, since they rule out size classes"
                : fmt::format("let it compile a size class: that takes {} elements (the schedule's `size_classes`), "
                              "and a call has at most {} classes",
                              *sizeClassThreshold(schedule), mostSizeClasses);
        return Cause{fmt::format("with {}, the axis that the path lays its {} along is too short to fill them",
                                 describe(sizes), graph_.machine.hasWorkitems ? "waves" : "vectors"),
                     "write that size as a number in the description, or " + otherwise};
    }

    /// By a path with vectors, which the item would take if it were aligned.
    std::optional<Cause> refusal(const std::vector<Path>& finished) {
        for (const Path& other : finished) {
            if (other.section != path_.section || other.sizeClass != path_.sizeClass || !other.useVectors ||
                other.rows != Path::Rows::Any)
                continue;
            std::vector<Expr> broken = conjunctsOf(other.assumes);
            std::erase_if(broken, [&](const Expr& e) { return host_(e, item_).integer() != 0; });
            if (!broken.empty() && std::ranges::all_of(broken, isOfAlignment))
                return Cause{fmt::format("the path {} assumes {}{}, so elements are moved one at a time", other.name,
                                         shortened(toString(broken.front()), 100), sizesIn(broken.front())),
                             fmt::format("start every tensor, and each of its rows, at a multiple of {} bytes: pad the "
                                         "last axis, and copy a slice that starts elsewhere",
                                         graph_.machine.vectorAlignment)};
        }
        return std::nullopt;
    }

    std::string sizesIn(const Expr& condition) {
        std::vector<std::string> values;
        for (const Expr& v : variablesOf(condition))
            if (v.asVariable()->origin == Origin::Size || v.asVariable()->origin == Origin::Stride)
                values.push_back(fmt::format("{} is {}", v.asVariable()->name, host_(v, item_).integer()));
        return values.empty() ? "" : fmt::format(" but {}", fmt::join(values, " and "));
    }

    std::optional<Cause> steps() {
        std::vector<int> suspects;
        std::ranges::copy_if(buffers_, std::back_inserter(suspects),
                             [&](int id) { return host_(isDense(graph_.buffers[id], id), item_).integer() == 0; });
        if (suspects.empty())
            return std::nullopt;
        const int id = std::ranges::max(suspects, {}, [&](int suspect) {
            const std::vector<std::int64_t> strides = stridesOf(viewOf(suspect));
            return !strides.empty() && strides.back() != 1;
        });
        const std::string& name = graph_.buffers[id].name;
        return Cause{fmt::format("'{}' {} has the strides [{}], so elements are moved one at a time", name,
                                 describe(viewOf(id)), fmt::join(stridesOf(viewOf(id)), ", ")),
                     fmt::format("make '{}' contiguous, or pass the tensor that it is a view of and write the view in "
                                 "the description",
                                 name)};
    }

    std::optional<Cause> otherType() const {
        for (const int id : buffers_)
            if (const Buffer& buffer = graph_.buffers[id]; viewOf(id).type != buffer.types.front())
                return Cause{fmt::format("'{}' is {} where the path for row-major items has {}, so each access asks "
                                         "for the type",
                                         buffer.name, nameOf(viewOf(id).type), nameOf(buffer.types.front())),
                             "call the kernel once for each type"};
        return std::nullopt;
    }

    const KernelGraph& graph_;
    const Path& path_;
    Binding& binding_;
    interpret::HostValues& host_;
    const Arguments& arguments_;
    std::set<int> buffers_;
    std::size_t item_ = 0;
};

void findSlowPaths(const KernelGraph& graph, const std::vector<Path>& finished, Binding& binding,
                   const Arguments& arguments, std::vector<SlowPath>& found) {
    interpret::HostValues host(graph, finished, binding, 1);
    if (host(graph.condition, 0).integer() == 0)
        return;
    for (const Path& path : graph.paths) {
        const SectionHeader& section = graph.sections[path.section];
        Diagnosis diagnosis(graph, path, binding, host, arguments);
        const auto first = std::ssize(found);
        for (std::size_t item = 0; item < (section.item ? binding.items() : 1); ++item) {
            const auto cause = host(path.chosen, item).integer() != 0 ? diagnosis.of(item, finished) : std::nullopt;
            if (!cause)
                continue;
            auto alike = std::ranges::find(found.begin() + first, found.end(), cause->remedy, &SlowPath::remedy);
            if (alike == found.end())
                alike = found.insert(alike, {section.name, path.name, {}, cause->reason, cause->remedy});
            if (section.item)
                alike->items.push_back(std::int64_t(item));
        }
    }
}

std::string whoTakes(const std::vector<std::int64_t>& items) {
    constexpr std::size_t mostNamed = 8;
    if (items.size() < 2)
        return items.empty() ? "it takes" : fmt::format("item {} takes", items.front());
    return fmt::format("items {}{} take", fmt::join(std::span(items).first(std::min(items.size(), mostNamed)), ", "),
                       items.size() > mostNamed ? fmt::format(" and {} more", items.size() - mostNamed) : "");
}

} // namespace

std::vector<SlowPath> slowPathsOf(const Program& program, const CompileOptions& options, HostArguments inputs) {
    std::vector<SlowPath> found;
    withStackRoom([&] {
        const Signature signature(program.ir());
        addOutputs(inputs, Binding(signature, inputs, Binding::Inputs).outputs());
        Binding binding(signature, inputs, Binding::Everything);
        const Coverage coverage =
            Needs(program, options.target, options.schedule.value_or(program.schedule())).of(binding);
        std::vector<KernelGraph> resolved;
        std::vector<std::vector<Path>> finished;
        lowerToFit(program.ir(), options, coverage, 0, [&](const std::string& step, const auto& graphs, const auto&) {
            if (step == "resolve_indices")
                resolved = graphs;
            finished.clear();
            for (const KernelGraph& graph : graphs)
                finished.push_back(graph.paths);
        });
        for (std::size_t i = 0; i < resolved.size(); ++i)
            findSlowPaths(resolved[i], finished[i], binding, inputs, found);
    });
    return found;
}

void addSlowPaths(const std::vector<SlowPath>& slowPaths, Explanation& explanation) {
    std::vector<Json> objects;
    explanation.text += fmt::format("slow paths for these inputs:{}\n", slowPaths.empty() ? " none" : "");
    for (const SlowPath& slow : slowPaths) {
        explanation.text += fmt::format("  section {}: {} the path {}\n    why      {}{}\n    to avoid {}\n",
                                        slow.section, whoTakes(slow.items), slow.path,
                                        slow.items.size() > 1 ? fmt::format("in item {}, ", slow.items.front()) : "",
                                        slow.reason, slow.remedy);
        objects.push_back(Json()
                              .add("section", slow.section)
                              .add("path", slow.path)
                              .add("items", slow.items)
                              .add("reason", slow.reason)
                              .add("remedy", slow.remedy));
    }
    explanation.json.add("slow_paths", objects);
}

} // namespace tileroll
