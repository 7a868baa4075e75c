#include "transforms/finalise/check_budget.hpp"
#include "transforms/finalise.hpp"

#include "graph/divergence.hpp"
#include "transforms/product/product.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tileroll {
namespace {

class Lifetimes {
public:
    explicit Lifetimes(const KernelGraph& graph) : graph_(graph), divergence_(graph) {
        define(graph.coordinates.variable(graph.workitem));
        visit(ControlGraph::root());
    }

    std::int64_t peak() const {
        std::vector<std::int64_t> change(now_ + 2);
        for (const Life& life : lives_) {
            change[life.first] += life.registers;
            change[life.last + 1] -= life.registers;
        }
        std::int64_t held = 0;
        std::int64_t most = 0;
        for (const std::int64_t step : change)
            most = std::max(most, held += step);
        return most;
    }

private:
    /// From one operation to another, counted in program order.
    struct Life {
        std::size_t first;
        std::size_t last;
        std::int64_t registers;
    };

    struct OpenLoop {
        std::size_t start;
        /// Lives that began before it, and that it uses.
        std::vector<std::size_t> carried;
    };

    std::int64_t registersForBytes(std::int64_t bytes) const {
        const int width = graph_.machine.registerBytes;
        return (bytes + width - 1) / width;
    }

    std::int64_t registersFor(const Expr& value) {
        const Type type = value.type();
        if (!graph_.machine.hasWorkitems)
            return type.lanes == 1 && !isFloat(type.element) ? 0 : registersForBytes(type.lanes * sizeOf(type.element));
        // Conditions have registers of their own.
        if (type.element == DataType::Bool || !divergence_.varies(value))
            return 0;
        const Interval range = type.isIndex ? rangeOf(value) : Interval();
        const bool isNarrow = range.lowest >= INT32_MIN && range.highest && range.highest <= INT32_MAX;
        return isNarrow ? 1 : registersForBytes(type.lanes * sizeOf(type.element));
    }

    std::size_t begin(std::int64_t registers) {
        lives_.push_back({now_, now_, registers});
        return lives_.size() - 1;
    }

    void define(const Expr& variable) { values_[variable] = begin(registersFor(variable)); }

    void use(std::size_t life) {
        lives_[life].last = now_;
        const auto loop = std::ranges::find_if(loops_, [&](const OpenLoop& l) { return l.start > lives_[life].first; });
        if (loop != loops_.end())
            loop->carried.push_back(life);
    }

    /// What is computed on the way needs room beside the operands: as much as its widest step.
    void useInputs(const Operation& operation) {
        std::int64_t widest = 0;
        for (const Expr& e : expressionsOf(operation))
            walk(e, [&](const Expr& node) {
                if (const auto value = values_.find(node); value != values_.end())
                    use(value->second);
                else if (node.time() == Time::Kernel)
                    widest = std::max(widest, registersFor(node));
                return node.time() == Time::Kernel;
            });
        begin(widest);
        if (const op::Place* place = placeOf(operation); place && storages_.contains(place->storage))
            use(storages_.at(place->storage));
    }

    void declare(StorageId id) {
        const Storage& storage = graph_[id];
        const bool counts =
            graph_.machine.hasWorkitems ? divergence_.varies(id) : storage.size > 1 || isFloat(storage.type);
        if (storage.kind == Storage::Kind::Register && counts)
            storages_[id] = begin(registersForBytes(storage.size * sizeOf(storage.type)));
    }

    void visitLoop(OperationId id) {
        loops_.push_back({++now_, {}});
        useInputs(graph_.control[id]);
        visit(id);
        for (const std::size_t life : loops_.back().carried)
            lives_[life].last = now_;
        loops_.pop_back();
    }

    void visit(OperationId parent) {
        for (const OperationId id : graph_.control.body(parent)) {
            const Operation& operation = graph_.control[id];
            ++now_;
            useInputs(operation);
            ++now_;
            if (const Expr result = resultOf(operation))
                define(result);
            if (const auto* declaration = std::get_if<op::Declare>(&operation))
                declare(declaration->storage);
            if (std::holds_alternative<op::ForLoop>(operation))
                visitLoop(id);
            else
                visit(id);
        }
    }

    const KernelGraph& graph_;
    Divergence divergence_;
    std::size_t now_ = 0;
    std::vector<Life> lives_;
    std::unordered_map<Expr, std::size_t> values_;
    std::map<StorageId, std::size_t> storages_;
    std::vector<OpenLoop> loops_;
};

class CheckBudget : public Transform {
public:
    std::string name() const override { return std::string(checkBudgetName); }
    Contract contract() const override { return {.needs = {Property::ParametersBound}}; }
    bool isOptimising() const override { return false; }

    Outcome stage(const KernelGraph& graph) override {
        const Estimate estimate = estimateResources(graph);
        if (!estimate.excess.empty())
            return {false, estimate.excess, true};
        return {false, fmt::format("about {} registers, and {} bytes of shared memory", estimate.registers,
                                   estimate.sharedBytes)};
    }

    void commit(KernelGraph& /*graph*/) override {}
};

} // namespace

Estimate estimateResources(const KernelGraph& graph) {
    // What GPU compilers take for addresses and their own needs, even in the simplest kernel.
    constexpr int overhead = 8;
    const bool spillsHurt = !graph.machine.spillsCheaply;
    Estimate estimate{Lifetimes(graph).peak() + (spillsHurt ? overhead : 0), graph.sharedBytes};
    const auto exceeds = [&](std::int64_t needed, int limit, std::string_view what, std::string_view whose) {
        if (limit > 0 && needed > limit && estimate.excess.empty())
            estimate.excess =
                fmt::format("it needs {}, and {} {}", fmt::format(fmt::runtime(what), needed), whose, limit);
    };
    constexpr std::string_view shared = "{} bytes of shared memory";
    constexpr std::string_view registers = "about {} registers";
    exceeds(estimate.sharedBytes, graph.schedule.sharedMemory, shared, "the schedule allows");
    exceeds(estimate.sharedBytes, multipliesTiles(graph) ? graph.machine.mostSharedBytes() : graph.machine.sharedBytes,
            shared, "the target has");
    exceeds(estimate.registers, spillsHurt ? graph.schedule.registers : 0, registers, "the schedule allows");
    // Each copy of an unrolled loop can have some of its own.
    exceeds(std::ssize(graph.parameters), graph.machine.mostArguments,
            "{} arguments (use fewer inputs and outputs, or pass alike ones as a list)", "a GPU takes");
    estimate.mayStillRun = estimate.excess.empty();
    exceeds(estimate.registers, spillsHurt ? graph.machine.registers : 0, registers, "the target has");
    return estimate;
}

std::unique_ptr<Transform> makeCheckBudget() {
    return std::make_unique<CheckBudget>();
}

} // namespace tileroll
