#include "runtime/needs.hpp"

#include "lowering/build_graph.hpp"
#include "support/stack.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace tileroll {
namespace {

/// By item, a buffer's TypeOf or Dense.
std::span<const Number> factsOf(Binding& binding, Origin origin, std::size_t buffer) {
    const Column column = binding.column({.origin = origin, .name = "", .id = static_cast<int>(buffer)});
    return {column.values, column.perItem ? binding.items() : 1};
}

std::optional<std::size_t> firstThatIsNot(std::span<const Number> facts, auto expected) {
    const auto found = std::ranges::find_if(facts, [&](Number n) { return n.bits != std::int64_t(expected); });
    return found == facts.end() ? std::nullopt : std::optional(static_cast<std::size_t>(found - facts.begin()));
}

} // namespace

Coverage typesOf(const ir::Program& program, Binding& binding) {
    Coverage coverage = Coverage::Dense;
    bool areDeclared = true;
    for (std::size_t id = 0; id < program.buffers.size(); ++id) {
        const DataType first = program.buffers[id].types.front();
        const std::span<const Number> types = factsOf(binding, Origin::TypeOf, id);
        const bool areAlike = !types.empty() && !firstThatIsNot(types, types.front().bits);
        coverage.types.push_back(areAlike ? static_cast<DataType>(types.front().bits) : first);
        areDeclared &= coverage.types.back() == first;
    }
    return areDeclared ? Coverage::Dense : coverage;
}

bool areUniform(const ir::Program& program, Binding& binding, const Coverage& coverage) {
    for (std::size_t id = 0; id < program.buffers.size(); ++id) {
        const DataType type = coverage.types.empty() ? program.buffers[id].types.front() : coverage.types[id];
        if (firstThatIsNot(factsOf(binding, Origin::TypeOf, id), type) ||
            firstThatIsNot(factsOf(binding, Origin::Dense, id), true))
            return false;
    }
    return true;
}

std::string describeNeeds(const ir::Program& program, Binding& binding) {
    constexpr std::size_t mostReasons = 4;
    std::vector<std::string> reasons;
    for (std::size_t id = 0; id < program.buffers.size() && reasons.size() < mostReasons; ++id) {
        const Buffer& buffer = program.buffers[id];
        const auto label = [&](std::size_t item) {
            return fmt::format("{}'{}'", buffer.perItem ? fmt::format("item {} of ", item) : "", buffer.name);
        };
        const std::span<const Number> types = factsOf(binding, Origin::TypeOf, id);
        if (const auto item = firstThatIsNot(types, buffer.types.front()); item && !buffer.typeFrom)
            reasons.push_back(fmt::format("{} is {}", label(*item), nameOf(static_cast<DataType>(types[*item].bits))));
        if (const auto item = firstThatIsNot(factsOf(binding, Origin::Dense, id), true))
            reasons.push_back(label(*item) + " is not row-major");
    }
    return fmt::to_string(fmt::join(reasons, ", "));
}

bool covers(const Coverage& built, const Coverage& wanted) {
    const std::size_t sections = std::max({built.bySection.size(), wanted.bySection.size(), std::size_t{1}});
    for (std::size_t section = 0; section < sections; ++section)
        if ((wanted.formsOf(section) & ~built.formsOf(section)) != 0)
            return false;
    return built.types == wanted.types;
}

FormFinder::FormFinder(const ir::Program& program, Coverage types) : types_(std::move(types)) {
    withStackRoom([&] {
        std::vector<Evaluator::Result> results;
        for (const FormConditions& section : formConditionsOf(cutIntoLaunches(program), types_)) {
            Expr unclaimed = boolean(true);
            for (const auto& [form, holds] : section) {
                const Expr takes = select(unclaimed & holds, 1, 0);
                results.push_back({takes.perItem() ? apply(Op::ItemMax, {takes}) : takes});
                questions_.emplace_back(sections_, form);
                unclaimed = unclaimed & logicalNot(holds);
            }
            ++sections_;
        }
        isTaken_ = Evaluator(results);
    });
}

Coverage FormFinder::coverageFor(Binding& binding) const {
    const Evaluator::Values values =
        isTaken_.run(binding.items(), [&](const Variable& variable) { return binding.column(variable); });
    Coverage coverage{.bySection = std::vector<Coverage::Forms>(sections_), .types = types_.types};
    for (std::size_t i = 0; i < questions_.size(); ++i)
        if (isTaken_.result(values, i).integer() > 0)
            coverage.bySection[questions_[i].first] |= questions_[i].second;
    std::ranges::replace(coverage.bySection, Coverage::Forms{0}, Coverage::Forms{Coverage::RowMajor});
    return coverage;
}

} // namespace tileroll
