#include "transforms/finalise.hpp"

#include <fmt/format.h>

namespace tileroll {
namespace {

class ChoosePaths : public Transform {
public:
    std::string name() const override { return "choose_paths"; }
    Contract contract() const override {
        return {.needs = {Property::Resolved}, .establishes = {Property::PathsChosen}};
    }
    bool isOptimising() const override { return false; }

    Outcome stage(const KernelGraph& graph) override {
        choices_.clear();
        std::vector<Expr> unclaimed(graph.sections.size(), boolean(true));
        for (const Path& path : graph.paths) {
            choices_[path.chosen] = unclaimed[path.section] & path.assumes;
            unclaimed[path.section] = unclaimed[path.section] & logicalNot(path.assumes);
        }
        // A path may assume that another section's was not chosen.
        Rewriter choose(choices_);
        for (auto& [chosen, condition] : choices_)
            condition = choose(condition);
        return {true, fmt::format("paths: {}", graph.paths.size())};
    }

    void commit(KernelGraph& graph) override {
        Rewriter choose(choices_);
        graph.control.rewrite(ControlGraph::root(), choose);
        graph.tiles = choose(graph.tiles);
        for (Buffer& buffer : graph.buffers)
            for (Axis& axis : buffer.shape)
                axis.size = choose(axis.size);
        for (Path& path : graph.paths) {
            path.chosen = choices_.at(path.chosen);
            if (path.chosen.isFalse() && graph.control.parent(path.root))
                graph.control.replace(path.root, {});
        }
    }

private:
    Substitution choices_;
};

} // namespace

std::unique_ptr<Transform> makeChoosePaths() {
    return std::make_unique<ChoosePaths>();
}

} // namespace tileroll
