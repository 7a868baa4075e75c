// What a call's tensors need of a binary.
#pragma once

#include "binding/binding.hpp"
#include "lowering/coverage.hpp"

#include <tileroll/kernel.hpp>

#include <mutex>

namespace tileroll {

/// Finds the paths that a call's items take. Threads may share it.
class Needs {
public:
    /// Does the slow work that the first items of a kind cause. That owns all it uses, so it may outlive the call.
    using Runner = std::function<void(const std::function<void()>&)>;

    /// A GPU target must name its architecture.
    Needs(Program program, Target target, Schedule schedule);

    /// Linear in the items.
    Coverage of(Binding& binding, const Runner& run = [](const std::function<void()>& work) { work(); });

    /// The item's size symbols that a size class could fix.
    static FixedSizes shortSizesOf(Binding& binding, std::size_t item);

private:
    class Sections;
    using ItemKind = std::tuple<std::vector<DataType>, std::size_t, Coverage::Form, FixedSizes>;

    bool mayHaveClasses(Binding& binding) const;
    template <class Key, class Value, class Make>
    const Value& remembered(std::map<Key, Value>& known, const Key& key, const Runner& run, Make make);

    Program program_;
    Target target_;
    Schedule schedule_;
    /// Held only briefly: never during slow work, and never across a fork.
    std::mutex mutex_;
    std::map<std::vector<DataType>, std::shared_ptr<const Sections>> sections_;
    std::map<ItemKind, FixedSizes> classes_;
};

/// Why they need their own binary: "'x' is bf16, item 3 of 'g' is not row-major". Empty for plain tensors.
std::string describeNeeds(const ir::Program& program, Binding& binding, const Coverage& coverage = {});

/// Whether a binary for `built` has every path that `wanted` asks for, and gives no item another.
bool covers(const Coverage& built, const Coverage& wanted);

} // namespace tileroll
