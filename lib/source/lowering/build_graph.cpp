#include "lowering/build_graph.hpp"

#include "lowering/path_builder.hpp"

#include <algorithm>
#include <set>

namespace tileroll {
namespace {

using Strides = TensorForm::Strides;

struct Candidate {
    std::string name;
    TensorForm form;
    bool useVectors;
    bool useStaging;
};

std::set<int> buffersOf(const Section& section) {
    std::set<int> ids;
    for (const Pass& pass : section.passes) {
        for (const Read& read : pass.reads)
            ids.insert(read.access.buffer);
        for (const Write& write : pass.writes)
            ids.insert(write.access.buffer);
    }
    return ids;
}

std::vector<Candidate> candidatesFor(const KernelGraph& graph, const Section& section, Coverage coverage) {
    // The CPU needs no alignment, so there one path serves every dense item.
    std::vector<Candidate> candidates{{"vector", {}, true, true}};
    if (graph.machine.isGpu()) {
        if (section.kind == Section::Kind::Elementwise && section.axes.size() > 1)
            candidates.push_back({"staged", {}, false, true});
        candidates.push_back({"scalar", {}, false, section.kind == Section::Kind::Product});
    }
    if (coverage == Coverage::Dense)
        return candidates;
    if (std::ranges::any_of(graph.buffers, [](const Buffer& buffer) { return buffer.types.size() > 1; }))
        candidates.push_back({"typed", {Strides::Dense, true}, true, false});
    candidates.push_back({"rows", {Strides::ContiguousRows, false}, true, false});
    candidates.push_back({"strided", {Strides::Any, true}, false, section.kind == Section::Kind::Product});
    return candidates;
}

Expr hasForm(const KernelGraph& graph, const Section& section, TensorForm form) {
    Expr holds = boolean(true);
    const std::set<int> used = buffersOf(section);
    for (int id = 0; id < int(graph.buffers.size()); ++id) {
        const Buffer& buffer = graph.buffers[id];
        // A value can depend on the type of a tensor that it does not read.
        if (!form.anyType && buffer.types.size() > 1 && (section.perItem || !buffer.perItem))
            holds = holds & equal(typeOf(buffer, id), int(buffer.types.front()));
        if (!used.contains(id) || buffer.isTemporary() || buffer.shape.empty())
            continue;
        if (form.strides == Strides::Dense)
            holds = holds & isDense(buffer, id);
        if (form.strides == Strides::ContiguousRows)
            holds = holds & equal(strideOf(buffer, id, strideCount(buffer) - 1), 1);
    }
    return holds;
}

Expr bytesMoved(const KernelGraph& graph, const Launch& launch) {
    std::set<int> ids;
    for (const Section& section : launch.sections)
        ids.merge(buffersOf(section));
    Expr total = 0;
    for (const int id : ids) {
        const Buffer& buffer = graph.buffers[id];
        Expr bytes = sizeOf(buffer.types.front());
        for (const Axis& axis : buffer.shape)
            bytes = bytes * axis.size;
        total = total + (buffer.perItem ? apply(Op::ItemSum, {bytes}) : bytes);
    }
    return total;
}

} // namespace

void buildGraph(const Launch& launch, Coverage coverage, int pathsBefore, KernelGraph& graph) {
    graph.condition = launch.condition;
    graph.work = bytesMoved(graph, launch);
    std::vector<OperationId> roots;
    for (const Section& section : launch.sections) {
        SectionHeader& header = graph.sections.emplace_back(SectionHeader{section.name});
        if (section.perItem)
            header.item = graph.coordinates.add(Dimension::Kind::Item, "item", itemCount());

        for (const Candidate& candidate : candidatesFor(graph, section, coverage)) {
            const bool isLastDense = candidate.name == (graph.machine.isGpu() ? "scalar" : "vector");
            Path path{.name = candidate.name,
                      .section = int(graph.sections.size()) - 1,
                      .mayAssume = !isLastDense && candidate.form.strides != Strides::Any,
                      .useVectors = candidate.useVectors,
                      .useStaging = candidate.useStaging};
            if (coverage == Coverage::Complete)
                path.assumes = hasForm(graph, section, candidate.form);
            path.chosen = variable({.origin = Origin::Size,
                                    .name = "takes_" + path.name,
                                    .type = DataType::Bool,
                                    .id = pathsBefore + int(graph.paths.size()) + 1,
                                    .perItem = section.perItem});
            buildPath(graph, section, candidate.form, path);
            roots.push_back(path.root);
            graph.paths.push_back(std::move(path));
        }
    }
    graph.control.setBody(ControlGraph::root(), roots);
}

} // namespace tileroll
