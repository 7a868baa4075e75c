#include <tileroll/unstable/property.hpp>

#include <bit>

namespace tileroll {

std::string_view statementOf(Property property) {
    switch (property) {
    case Property::MultiplyAddsFused: return "multiply-adds are fused";
    case Property::AttentionTiled: return "attention is tiled";
    case Property::DotsExpanded: return "products of tiles are instructions";
    case Property::ReductionsTiled: return "the reductions are tiled";
    case Property::Tiled: return "the tiles are chosen";
    case Property::Distributed: return "the tiles are given to workgroups";
    case Property::WorkitemsMapped: return "parallel loops are given to work-items";
    case Property::FoldsCombined: return "shared folds are combined";
    case Property::FoldsExpanded: return "the folds are expanded";
    case Property::Resolved: return "the indices are resolved";
    case Property::Vectorised: return "vectorised loops are vectors";
    case Property::StoresStreamed: return "the streaming stores are chosen";
    case Property::Unrolled: return "unrolled loops are written out";
    case Property::LoadsReused: return "loads are reused";
    case Property::AccessesMerged: return "accesses are merged";
    case Property::PathsChosen: return "the paths are chosen";
    case Property::ParametersBound: return "the parameters are bound";
    }
    return {};
}

std::vector<Property> Properties::members() const {
    std::vector<Property> found;
    for (std::uint32_t rest = bits_; rest != 0; rest &= rest - 1)
        found.push_back(Property(std::countr_zero(rest)));
    return found;
}

} // namespace tileroll
