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
    Coverage::Form kind = Coverage::RowMajor;
};

std::vector<Read> readsOf(const Section& section) {
    std::vector<Read> reads;
    for (const Pass& pass : section.passes) {
        for (const Pass& scores : pass.scores)
            reads.insert(reads.end(), scores.reads.begin(), scores.reads.end());
        reads.insert(reads.end(), pass.reads.begin(), pass.reads.end());
    }
    return reads;
}

std::set<int> buffersOf(const Section& section) {
    std::set<int> ids;
    for (const Read& read : readsOf(section))
        ids.insert(read.access.buffer);
    for (const Pass& pass : section.passes)
        for (const Write& write : pass.writes)
            ids.insert(write.access.buffer);
    return ids;
}

std::set<int> inputsOf(const KernelGraph& graph, const Section& section) {
    std::set<int> ids;
    for (const Read& read : readsOf(section))
        if (!graph.buffers[read.access.buffer].isTemporary() && !read.access.index.empty())
            ids.insert(read.access.buffer);
    return ids;
}

/// The most axes of the section's inputs, if a path for transposed ones is worth having; otherwise 0.
std::size_t transposableRank(const KernelGraph& graph, const Section& section, bool steered) {
    // A product stages its factors whatever their strides. Elsewhere, staging could overrun what a schedule allows.
    if (multiplies(section) || graph.shrink > 0 || !graph.schedule.tile.empty() || steered)
        return 0;
    std::size_t rank = 0;
    for (const int id : inputsOf(graph, section)) {
        if (strideCount(graph.buffers[id]) != std::ssize(graph.buffers[id].shape))
            return 0;
        rank = std::max(rank, graph.buffers[id].shape.size());
    }
    return rank > 1 ? rank : 0;
}

std::vector<Candidate> candidatesFor(const KernelGraph& graph, const Section& section, Coverage::Forms forms,
                                     bool steered = false) {
    // Where vectors need no alignment, one path serves every dense item.
    const bool needsAlignment = graph.machine.vectorAlignment > 0;
    std::vector<Candidate> candidates{{"vector", {}, true, true}};
    if (needsAlignment) {
        if (section.kind == Section::Kind::Elementwise && section.axes.size() > 1)
            candidates.push_back({"staged", {}, false, true});
        candidates.push_back({"scalar", {}, false, multiplies(section)});
    }
    if (std::ranges::any_of(graph.buffers, [](const Buffer& buffer) { return buffer.types.size() > 1; }))
        candidates.push_back({"typed", {Strides::Dense, true}, true, false, Coverage::Typed});
    const std::size_t rank = transposableRank(graph, section, steered);
    candidates.push_back({"rows", {Strides::ContiguousRows, false}, true, rank > 0, Coverage::Rows});
    if (rank > 0)
        candidates.push_back({"columns", {Strides::ContiguousRows, false, rank}, true, true, Coverage::Columns});
    else if ((forms & Coverage::Columns) != 0)
        forms |= Coverage::Strided;
    candidates.push_back({"strided", {Strides::Any, true}, false, multiplies(section), Coverage::Strided});
    // The other paths also assume alignment, so they need one to fall back on.
    if (needsAlignment && forms != Coverage::RowMajor)
        forms |= Coverage::Strided;
    std::erase_if(candidates, [&](const Candidate& candidate) { return (forms & candidate.kind) == 0; });
    return candidates;
}

Expr hasUnitStride(const Buffer& buffer, int id, int axis) {
    const bool isBroadcast = strideCount(buffer) == std::ssize(buffer.shape) && buffer.shape[axis].size == Expr(1);
    return isBroadcast ? boolean(true) : equal(strideOf(buffer, id, axis), 1);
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
            holds = holds & hasUnitStride(buffer, id, unitAxisOf(buffer, form));
    }
    return holds;
}

/// Those of the earlier launches that can run in one plan with this one.
std::set<int> inputsReadBefore(const KernelGraph& graph, const Launch& launch, std::span<const Launch> earlier) {
    std::set<int> ids;
    for (const Launch& other : earlier)
        if (other.condition != logicalNot(launch.condition))
            for (const Section& section : other.sections)
                ids.merge(inputsOf(graph, section));
    return ids;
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

void putTypesFirst(const Coverage& coverage, std::vector<Buffer>& buffers) {
    for (std::size_t id = 0; id < coverage.types.size(); ++id)
        std::ranges::rotate(buffers[id].types, std::ranges::find(buffers[id].types, coverage.types[id]));
}

/// The paths of a size class, or those for every size.
struct Family {
    Coverage::Forms forms;
    FixedSizes sizes{};
    int sizeClass = 0;
};

void addPaths(KernelGraph& graph, const Section& section, const Family& family, int pathsBefore) {
    const std::vector<Candidate> candidates =
        candidatesFor(graph, section, family.forms, graph.sections.back().steered);
    const auto lastDense =
        std::ranges::find(candidates.rbegin(), candidates.rend(), Coverage::RowMajor, &Candidate::kind);
    Expr isInClass = boolean(true);
    if (family.sizeClass > 0)
        isInClass = hasForm(graph, section, candidates.front().form);
    // Small items gain from a large one's class too. But a sum's bits must not depend on what else is in the list.
    if (family.sizeClass > 0 && section.kind != Section::Kind::Elementwise)
        isInClass = isInClass & isLargeIn(section, graph.schedule);
    for (const auto& [symbol, range] : family.sizes)
        isInClass = isInClass & (range.lowest == range.highest
                                     ? equal(symbol, range.lowest)
                                     : lessEqual(range.lowest, symbol) & lessEqual(symbol, range.highest));

    for (const Candidate& candidate : candidates) {
        const bool isLastDense = lastDense != candidates.rend() && &candidate == &*lastDense;
        const bool hasFallback = candidate.kind == Coverage::RowMajor || candidates.back().kind == Coverage::Strided;
        Path path{.name = candidate.name,
                  .section = int(graph.sections.size()) - 1,
                  .sizeClass = family.sizeClass,
                  .mayAssume = !isLastDense && hasFallback && candidate.form.strides != Strides::Any,
                  .useVectors = candidate.useVectors,
                  .useStaging = candidate.useStaging,
                  .assumes = isInClass};
        // The coverage leaves the last form only items that have it.
        if (candidate.kind != candidates.back().kind)
            path.assume(hasForm(graph, section, candidate.form));
        if (family.sizeClass > 0)
            path.notes.push_back("the size class " + describe(family.sizes));
        path.chosen = variable({.origin = Origin::Size,
                                .name = "takes_" + path.name,
                                .type = DataType::Bool,
                                .id = pathsBefore + int(graph.paths.size()) + 1,
                                .perItem = section.perItem});
        buildPath(graph, section, candidate.form, family.sizes, path);
        graph.paths.push_back(std::move(path));
    }
}

} // namespace

std::vector<FormConditions> formConditionsOf(const Launches& launches, const Coverage& coverage) {
    KernelGraph graph("", machineFor(Target{}), {});
    graph.buffers = launches.buffers;
    putTypesFirst(coverage, graph.buffers);
    std::vector<FormConditions> sections;
    for (const Launch& launch : launches.launches)
        for (const Section& section : launch.sections) {
            FormConditions& conditions = sections.emplace_back();
            for (const Candidate& candidate : candidatesFor(graph, section, Coverage::Complete.forms))
                conditions.emplace_back(candidate.kind, hasForm(graph, section, candidate.form));
        }
    return sections;
}

void buildGraph(const Launch& launch, std::span<const Launch> earlier, Coverage coverage,
                const std::set<std::size_t>& steered, int pathsBefore, KernelGraph& graph) {
    putTypesFirst(coverage, graph.buffers);
    std::size_t number = 0;
    for (const Launch& other : earlier)
        number += other.sections.size();
    graph.condition = launch.condition;
    graph.work = bytesMoved(graph, launch);
    const std::set<int> readBefore = inputsReadBefore(graph, launch, earlier);
    for (const Section& section : launch.sections) {
        SectionHeader& header = graph.sections.emplace_back(SectionHeader{section.name});
        header.steered = steered.contains(number);
        header.rereads = std::ranges::any_of(inputsOf(graph, section), [&](int id) { return readBefore.contains(id); });
        if (section.perItem)
            header.item = graph.coordinates.add(Dimension::Kind::Item, "item", itemCount());

        int classes = 0;
        for (const Coverage::SizeClass& sizeClass : coverage.classes)
            if (sizeClass.section == number)
                addPaths(graph, section, {sizeClass.form, sizeClass.sizes, ++classes}, pathsBefore);
        if (const Coverage::Forms forms = coverage.formsOf(number++))
            addPaths(graph, section, {forms}, pathsBefore);
    }
    std::vector<OperationId> roots;
    for (const Path& path : graph.paths)
        roots.push_back(path.root);
    graph.control.setBody(ControlGraph::root(), roots);
}

} // namespace tileroll
