// Evaluates scalar expressions for every item of a list.
//
// The expressions become one list of steps, in which a shared node appears once. A step that is the same for all items
// runs once; any other runs over a block of items at a time, so that interpreting it costs little per item. A sum over
// the items ends a pass, and what needs that sum waits for the next one.
#pragma once

#include "expression/numbers.hpp"

namespace tileroll {

/// The values of a variable: one per item, or one that serves them all.
struct Column {
    const Number* values = nullptr;
    bool perItem = false;

    Number operator[](std::size_t item) const { return values[perItem ? item : 0]; }
};

class Evaluator {
public:
    struct Result {
        Expr value;
        /// Whether it is wanted for every item, even if it is the same for all.
        bool perItem = false;
    };

    /// One operation on up to three earlier steps.
    struct Step {
        Op op = Op::Constant;
        Type type = Type::index();
        Type operandType = Type::index();
        std::uint32_t operands[3] = {};
        /// Of a Constant or a Variable.
        Expr leaf{};
        bool perItem = false;
        bool atLaunch = false;
        /// How many passes over the items must have ended before it can run.
        std::size_t stage = 0;

        /// Whether it is known only once a pass over the items has ended.
        bool endsPass() const { return op == Op::ItemSum || op == Op::ItemMax; }
    };

    struct Pass {
        /// Each is run for every item, in this order, unless it is the same for all.
        std::vector<std::uint32_t> steps{};
        /// The sums and maxima that it completes, and the per-item results that it gives.
        std::vector<std::uint32_t> reductions{};
        std::vector<std::size_t> results{};
    };

    /// By step: those that are the same for all items.
    using Values = std::vector<Number>;
    using Source = std::function<Column(const Variable&)>;
    /// Takes a result's values from item `first` on. One that is not per item comes as a single value.
    using Sink = std::function<void(std::size_t result, std::size_t first, std::span<const Number> values)>;

    Evaluator() = default;
    explicit Evaluator(const std::vector<Result>& results);

    /// Never traps: division by 0 gives 0. Throws Error if a plan-time Index needs more than 63 bits.
    Values run(std::size_t items, const Source& source, const Sink& sink = {}) const;
    Number result(const Values& values, std::size_t result) const { return values[results_[result]]; }

    /// The step that reads a variable, if any does.
    std::optional<std::uint32_t> find(Origin origin, std::string_view name = {}) const;
    /// Runs the launch-time steps again, after their variables were changed in `values`. Allocates nothing.
    void refresh(Values& values) const;

    // For printing the same computation.
    const std::vector<Step>& steps() const { return steps_; }
    const std::vector<Pass>& passes() const { return passes_; }
    std::uint32_t stepOf(std::size_t result) const { return results_[result]; }
    const std::vector<std::size_t>& singleResults() const { return singleResults_; }

private:
    std::uint32_t compile(const Expr& root, std::unordered_map<Expr, std::uint32_t>& known);
    std::uint32_t append(const Expr& e, std::span<const std::uint32_t> operands);
    void schedulePasses(const std::vector<Result>& results);
    void runOnce(std::uint32_t step, Values& values) const;
    void runPass(const Pass& pass, std::size_t items, const Source& source, const Sink& sink, Values& values) const;

    std::vector<Step> steps_;
    std::vector<Pass> passes_;
    std::vector<std::uint32_t> results_;
    std::vector<std::size_t> singleResults_;
    std::vector<std::uint32_t> launchSteps_;
};

} // namespace tileroll
