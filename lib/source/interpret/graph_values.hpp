// The values of a graph's expressions, for all the work-items of a workgroup at once.
#pragma once

#include "interpret/host_values.hpp"
#include "interpret/watcher.hpp"

namespace tileroll::interpret {

struct Spread {
    int count = 1;
    /// Lane by lane for each work-item, or just once if they all agree. None if it depends on unknown memory.
    std::vector<Number> numbers{};

    bool isKnown() const { return !numbers.empty(); }
    bool isUniform() const { return std::ssize(numbers) == count; }
    /// A scalar is the same in every lane.
    Number at(int workitem, int lane = 0) const {
        return numbers[(isUniform() ? 0 : workitem * count) + (count == 1 ? 0 : lane)];
    }
};

/// The nearest bf16, held as the f32 of the same value.
Number roundedToBf16(Number real);

class GraphValues {
public:
    GraphValues(HostValues& host, int workitems, Watcher& watcher)
        : host_(host), workitems_(workitems), watcher_(watcher) {}

    /// Shares what it computes with earlier calls, until `nextOperation`.
    const Spread& operator()(const Expr& e);
    void nextOperation() { known_.clear(); }
    void define(const Expr& variable, Spread value) { variables_[variable] = std::move(value); }
    void define(const Expr& variable, std::int64_t value) { define(variable, {1, {{value}}}); }
    Number onHost(const Expr& e) { return host_(e, item); }

    std::size_t item = 0;

private:
    Spread evaluate(const Expr& e);
    static Number laneOf(const Expr& e, const std::vector<const Spread*>& operands, int workitem, int lane);

    HostValues& host_;
    int workitems_;
    Watcher& watcher_;
    std::unordered_map<Expr, Spread> variables_;
    std::unordered_map<Expr, Spread> known_;
};

} // namespace tileroll::interpret
