#include "support/stages.hpp"

#include "binding/binding.hpp"
#include "graph/verify.hpp"
#include "lowering/fit.hpp"
#include "reference/reference.hpp"
#include "runtime/needs.hpp"
#include "support/check.hpp"
#include "transforms/product.hpp"
#include "workload/workload.hpp"

#include <catch2/catch.hpp>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <set>

namespace tileroll::test {
namespace {

std::string block(const std::string& lines) {
    std::string text = "  " + lines + "\n";
    for (std::size_t at = 0; (at = text.find("; ")) != std::string::npos;)
        text.replace(at, 2, "\n  ");
    return text;
}

Case scheduled(const Sketch& sketch, const Target& target, const ScheduleKeys& schedule) {
    Case c = sketch.toCase();
    if (target.kind == Target::Kind::Cpu)
        c.schedule("vector", "4");
    else
        c.schedule("workgroup_size", "64");
    for (const auto& [key, value] : schedule)
        c.schedule(key, value);
    return c;
}

HostArguments withPoisonedOutputs(const Signature& signature, HostArguments arguments) {
    for (const auto& [name, views] : Binding(signature, arguments, Binding::Inputs).outputs()) {
        arguments.tensors[name];
        for (const TensorView& view : views) {
            const Tensor tensor = Tensor::allocate(view.type, view.shape);
            if (byteCount(tensor) > 0)
                std::memset(tensor.data, 0xFB, byteCount(tensor));
            arguments.add(name, tensor);
        }
    }
    return arguments;
}

} // namespace

Case Sketch::toCase() const {
    return Case("inputs:\n" + block(inputs) + "compute: |\n" + block(compute) + "outputs: [y]\nsample: {" + sample +
                "}\n");
}

Target gpu() {
    return emulate("sm_90");
}

Stages::Stages(const Sketch& sketch, const Target& target, const ScheduleKeys& schedule)
    : Stages(scheduled(sketch, target, schedule), target) {}

Stages::Stages(Case given, const Target& target) : case_(std::move(given)) {
    case_.options.target = target;
    const Signature signature(case_.program().ir());
    const HostArguments arguments = withPoisonedOutputs(signature, case_.inputs());
    Binding binding(signature, arguments, Binding::Everything);
    const Schedule schedule = case_.options.schedule.value_or(case_.program().schedule());
    Coverage coverage = binding.isPlain() ? Coverage::Dense : Coverage::Complete;
    if (schedule.sizeClasses > 0)
        coverage = Needs(case_.program(), target, schedule).of(binding);
    lowerToFit(case_.program().ir(), case_.options, coverage, 0,
               [&](const std::string& name, const auto& graphs, const auto& outcomes) {
                   names_.push_back(name);
                   graphs_.push_back(graphs);
                   outcomes_.push_back(outcomes);
               });
}

std::size_t Stages::position(std::string_view transform) const {
    const auto last = std::find(names_.rbegin(), names_.rend(), transform);
    check(last != names_.rend(), std::string(transform) + " is a transform");
    return names_.rend() - last - 1;
}

Record Stages::run(std::vector<KernelGraph> graphs) const {
    for (KernelGraph& graph : graphs)
        if (graph.has(Property::Tiled) && !graph.has(Property::DotsExpanded))
            applyInPlace(*makeExpandDots(), graph);
    for (const KernelGraph& graph : graphs)
        REQUIRE(verify(graph) == std::vector<std::string>());
    const ir::Program& program = case_.program().ir();
    const Signature signature(program);
    const HostArguments inputs = case_.inputs();
    const HostArguments arguments = withPoisonedOutputs(signature, snapshotOf(program, inputs));
    Binding binding(signature, arguments, Binding::Everything);
    const std::int64_t asked = graphs.front().schedule.workgroups;
    Record record = runGraphs(graphs, binding, arguments, asked > 0 ? asked : 3);
    CHECK(reference::check(program, inputs, arguments).faults == std::vector<std::string>());
    return record;
}

Integers offsetsOf(const std::vector<Touch>& touches) {
    Integers offsets;
    for (const Touch& touch : touches)
        for (int lane = 0; lane < touch.lanes; ++lane)
            offsets.push_back(touch.offset + lane);
    return offsets;
}

bool coverOnce(const std::vector<Touch>& touches, const Integers& counts) {
    std::vector<std::vector<Touch>> byItem(counts.size());
    for (const Touch& touch : touches)
        byItem.at(touch.item).push_back(touch);
    for (std::size_t item = 0; item < counts.size(); ++item) {
        Integers offsets = offsetsOf(byItem[item]);
        std::ranges::sort(offsets);
        if (offsets != upTo(counts[item]))
            return false;
    }
    return true;
}

int widest(const std::vector<Touch>& touches) {
    return touches.empty() ? 0 : std::ranges::max(touches, {}, &Touch::lanes).lanes;
}

std::size_t workgroupsIn(const std::vector<Touch>& touches) {
    std::set<std::int64_t> seen;
    for (const Touch& touch : touches)
        seen.insert(touch.workgroup);
    return seen.size();
}

std::size_t workitemsIn(const std::vector<Touch>& touches) {
    std::set<int> seen;
    for (const Touch& touch : touches)
        seen.insert(touch.workitem);
    return seen.size();
}

Integers upTo(std::int64_t count) {
    Integers all(count);
    std::iota(all.begin(), all.end(), 0);
    return all;
}

} // namespace tileroll::test
