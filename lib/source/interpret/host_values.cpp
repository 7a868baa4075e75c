#include "interpret/host_values.hpp"

#include "binding/binding.hpp"

namespace tileroll::interpret {

HostValues::HostValues(const KernelGraph& graph, const std::vector<Path>& paths, Binding& binding,
                       std::int64_t mostWorkgroups)
    : binding_(binding), settled_{{workgroupLimit(), mostWorkgroups}, {firstTile(), 0}} {
    std::vector<Expr> unclaimed(graph.sections.size(), boolean(true));
    for (std::size_t i = 0; i < paths.size(); ++i) {
        Expr& left = unclaimed[paths[i].section];
        if (graph.paths[i].chosen.asVariable())
            settled_[graph.paths[i].chosen] = left & paths[i].assumes;
        left = left & logicalNot(paths[i].assumes);
    }
    // A path may assume that another section's was not chosen.
    const Substitution direct = settled_;
    for (auto& [variable, value] : settled_)
        value = substitute(value, direct);
    for (std::size_t i = 0; i < graph.parameters.size(); ++i)
        parameters_[graph.parameterVariables[i]] = graph.parameters[i].value;
}

Number HostValues::operator()(const Expr& e, std::size_t item) {
    const auto [known, isNew] = known_.try_emplace(e);
    if (isNew)
        known->second = binding_.evaluate(substitute(isParameter(e) ? parameters_.at(e) : e, settled_));
    return known->second.at(known->second.size() == 1 ? 0 : item);
}

std::size_t HostValues::items() const {
    return binding_.items();
}

} // namespace tileroll::interpret
