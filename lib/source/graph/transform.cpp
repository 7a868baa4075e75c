#include <tileroll/unstable/transform.hpp>

#include <tileroll/error.hpp>

#include <fmt/format.h>

namespace tileroll {

Outcome applyInPlace(Transform& transform, KernelGraph& graph) {
    const Contract contract = transform.contract();
    for (const Property needed : contract.needs.members())
        if (!graph.has(needed))
            throw Error(fmt::format("{} cannot run until {}", transform.name(), statementOf(needed)));
    for (const Property later : contract.precedes.members())
        if (graph.has(later))
            throw Error(fmt::format("{} cannot run once {}", transform.name(), statementOf(later)));
    Outcome outcome = transform.stage(graph);
    if (outcome.applies)
        transform.commit(graph);
    graph.established.insert(contract.establishes);
    return outcome;
}

Outcome applyTransform(Transform& transform, KernelGraph& graph) {
    KernelGraph changed = graph;
    Outcome outcome = applyInPlace(transform, changed);
    graph = std::move(changed);
    return outcome;
}

} // namespace tileroll
