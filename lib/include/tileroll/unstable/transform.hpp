// Not yet stable.
#pragma once

#include <tileroll/unstable/kernel_graph.hpp>

namespace tileroll {

struct Outcome {
    bool applies = false;
    /// What it found, or why it does not apply.
    std::string note{};
    /// The user should hear of it.
    bool isWarning = false;
};

/// Every change to a KernelGraph is one of these.
class Transform {
public:
    virtual ~Transform() = default;

    /// In snake_case, as `graph --after` and `schedule.skip` take it.
    virtual std::string name() const = 0;
    /// Without an optimising transform the kernel is slower and still right.
    virtual bool isOptimising() const { return true; }
    virtual Contract contract() const { return {}; }
    /// Finds the work and keeps it for `commit`.
    virtual Outcome stage(const KernelGraph& graph) = 0;
    /// Does the staged work, on the graph that was staged or a copy of it.
    virtual void commit(KernelGraph& graph) = 0;
};

/// Stages and commits. Throws Error if the graph does not meet the transform's contract. If anything throws, the graph
/// stays as it was.
Outcome applyTransform(Transform& transform, KernelGraph& graph);
/// The same with no copy, for a caller that has no use for the graph after an exception.
Outcome applyInPlace(Transform& transform, KernelGraph& graph);

/// The usual shape of a transform: staging lists the sites to change, and committing changes each.
template <class Site>
class SiteTransform : public Transform {
public:
    enum class Need : std::uint8_t { Optimising, Required };

    /// `sites` names them in the plural: "loops to unroll".
    SiteTransform(std::string name, Need need, std::string sites, Contract contract = {})
        : name_(std::move(name)), description_(std::move(sites)), need_(need), contract_(contract) {}

    std::string name() const final { return name_; }
    bool isOptimising() const final { return need_ == Need::Optimising; }
    Contract contract() const final { return contract_; }
    Outcome stage(const KernelGraph& graph) final {
        sites_ = find(graph);
        return {!sites_.empty(), description_ + ": " + (sites_.empty() ? "none" : std::to_string(sites_.size()))};
    }
    void commit(KernelGraph& graph) final {
        for (const Site& site : sites_)
            change(graph, site);
    }

private:
    virtual std::vector<Site> find(const KernelGraph& graph) const = 0;
    virtual void change(KernelGraph& graph, const Site& site) const = 0;

    std::string name_;
    std::string description_;
    Need need_;
    Contract contract_;
    std::vector<Site> sites_;
};

} // namespace tileroll
