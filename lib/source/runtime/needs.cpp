#include "runtime/needs.hpp"

#include "lowering/build_graph.hpp"
#include "lowering/lower.hpp"
#include "runtime/fork_guard.hpp"
#include "support/stack.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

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

/// For row-major tensors of the types that these have. A list of mixed types keeps its first declared.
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

/// Whether the tensors are all row-major and of the coverage's types.
bool areUniform(const ir::Program& program, Binding& binding, const Coverage& coverage) {
    for (std::size_t id = 0; id < program.buffers.size(); ++id) {
        const DataType type = coverage.types.empty() ? program.buffers[id].types.front() : coverage.types[id];
        if (firstThatIsNot(factsOf(binding, Origin::TypeOf, id), type) ||
            firstThatIsNot(factsOf(binding, Origin::Dense, id), true))
            return false;
    }
    return true;
}

/// A `*S` is left out: its axes are merged when planning, and so are as long as they can be.
bool canBeFixed(const Signature& signature, std::size_t symbol) {
    return signature.symbols[symbol].variable.asVariable()->origin == Origin::Size &&
           std::ranges::count(signature.stars, symbol, &Signature::Star::symbol) == 0;
}

bool isShortSize(Number size) {
    return rangeOfSize(size.integer()).has_value();
}

/// Gives whether the coverage has it now.
bool addClass(Coverage& coverage, const Coverage::SizeClass& added) {
    std::vector<Coverage::SizeClass>& classes = coverage.classes;
    if (std::ranges::count(classes, added) > 0)
        return true;
    if (added.sizes.empty() ||
        std::ranges::count(classes, added.section, &Coverage::SizeClass::section) == mostSizeClasses)
        return false;
    // An item takes the first that fits it, so those that assume most come first.
    const auto rank = [](const Coverage::SizeClass& c) {
        return std::tuple(c.section, c.form, -std::ssize(c.sizes), c.sizes);
    };
    classes.insert(std::ranges::upper_bound(classes, rank(added), {}, rank), added);
    return true;
}

} // namespace

/// A program's sections, and what the plan makes of an item in each.
class Needs::Sections {
public:
    struct Item {
        std::size_t section;
        std::size_t number;
        Coverage::Form form;
        bool isLarge;
    };

    Sections(const ir::Program& program, const Target& target, const Schedule& schedule, const Coverage& types)
        : launches(launchesOf(program, target, schedule)) {
        const std::vector<FormConditions> conditions = formConditionsOf(launches, types);
        std::vector<Evaluator::Result> results;
        for (const Launch& launch : launches.launches)
            for (const Section& section : launch.sections) {
                Expr form = 0;
                for (const auto& [candidate, holds] : std::views::reverse(conditions[results.size()]))
                    form = select(holds, int(candidate), form);
                const Expr code = select(launch.condition, 2 * form + select(isLargeIn(section, schedule), 1, 0), 0);
                results.push_back({code, section.perItem});
            }
        count = results.size();
        codes_ = Evaluator(results);
    }

    /// Only in launches that run.
    void forEachItem(Binding& binding, const std::function<void(const Item&)>& visit) const {
        const auto take = [&](std::size_t section, std::size_t first, std::span<const Number> codes) {
            for (const Number code : codes)
                if (const std::size_t number = first++; code.bits != 0)
                    visit({section, number, Coverage::Form(code.bits / 2), code.bits % 2 == 1});
        };
        codes_.run(binding.items(), [&](const Variable& variable) { return binding.column(variable); }, take);
    }

    Launches launches;
    std::size_t count = 0;

private:
    Evaluator codes_;
};

Needs::Needs(Program program, Target target, Schedule schedule)
    : program_(std::move(program)), target_(std::move(target)), schedule_(std::move(schedule)) {}

template <class Key, class Value, class Make>
const Value& Needs::remembered(std::map<Key, Value>& known, const Key& key, const Runner& run, Make make) {
    {
        const ForkGuard guard;
        const std::lock_guard held(mutex_);
        if (const auto found = known.find(key); found != known.end())
            return found->second;
    }
    const auto made = std::make_shared<Value>();
    run([made, make] { withStackRoom([&] { *made = make(); }); });
    const ForkGuard guard;
    const std::lock_guard held(mutex_);
    return known.try_emplace(key, *made).first->second;
}

bool Needs::mayHaveClasses(Binding& binding) const {
    std::int64_t bytes = 0;
    for (const portable::Span& span : binding.spans())
        bytes += span.end - span.begin;
    if (const auto threshold = sizeClassThreshold(schedule_); !threshold || bytes < *threshold)
        return false;
    const Signature& signature = binding.signature();
    for (std::size_t symbol = 0; symbol < signature.symbols.size(); ++symbol) {
        if (!canBeFixed(signature, symbol))
            continue;
        const Column sizes = binding.column(*signature.symbols[symbol].variable.asVariable());
        if (std::ranges::any_of(std::span(sizes.values, sizes.perItem ? binding.items() : 1), isShortSize))
            return true;
    }
    return false;
}

FixedSizes Needs::shortSizesOf(Binding& binding, std::size_t item) {
    const Signature& signature = binding.signature();
    FixedSizes sizes;
    for (std::size_t symbol = 0; symbol < signature.symbols.size(); ++symbol) {
        const Expr& variable = signature.symbols[symbol].variable;
        if (canBeFixed(signature, symbol) && (item < binding.items() || !variable.perItem()))
            if (const auto range = rangeOfSize(binding.column(*variable.asVariable())[item].integer()))
                sizes[variable] = *range;
    }
    return sizes;
}

Coverage Needs::of(Binding& binding, const Runner& run) {
    const ir::Program& program = program_.ir();
    // Tiles and directives were chosen for the declared types, and name the loops of the row-major path.
    const bool isSteered = !schedule_.tile.empty() || !schedule_.loops.empty();
    const Coverage types = isSteered || binding.isPlain() ? Coverage::Dense : typesOf(program, binding);
    const bool isUniform = binding.isPlain() || areUniform(program, binding, types);
    const bool seeksClasses = mayHaveClasses(binding);
    if (isUniform && !seeksClasses)
        return types;

    const auto sections =
        remembered(sections_, types.types, run, [types, own = program_, target = target_, schedule = schedule_] {
            return std::make_shared<const Sections>(own.ir(), target, schedule, types);
        });
    const auto classOf = [&](const Sections::Item& item) {
        Coverage::SizeClass found{item.section, item.form, shortSizesOf(binding, item.number)};
        if (!found.sizes.empty())
            found.sizes = remembered(classes_, {types.types, item.section, item.form, found.sizes}, run,
                                     [sections, types, found, target = target_, schedule = schedule_] {
                                         return sizesToFix(sections->launches, target, schedule, types.types, found);
                                     });
        return found;
    };
    Coverage coverage{.forms = isSteered ? Coverage::RowMajor : Coverage::Forms{0},
                      .bySection = std::vector<Coverage::Forms>(sections->count),
                      .types = types.types};
    sections->forEachItem(binding, [&](const Sections::Item& item) {
        if (!seeksClasses || !item.isLarge || !addClass(coverage, classOf(item)))
            coverage.bySection[item.section] |= item.form;
    });
    if (isUniform && coverage.classes.empty())
        return types;

    // A launch is kept or left out whole, and only a size class leaves any out.
    for (std::size_t first = 0; const Launch& launch : sections->launches.launches) {
        const auto hasPaths = [&](std::size_t section) {
            return coverage.bySection[section] != 0 ||
                   std::ranges::count(coverage.classes, section, &Coverage::SizeClass::section) > 0;
        };
        const auto own = std::views::iota(first, first + launch.sections.size());
        if (coverage.classes.empty() || std::ranges::any_of(own, hasPaths))
            for (const std::size_t section : own)
                if (!hasPaths(section))
                    coverage.bySection[section] = Coverage::RowMajor;
        first += launch.sections.size();
    }
    return coverage;
}

std::string describeNeeds(const ir::Program& program, Binding& binding, const Coverage& coverage) {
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
    for (const Coverage::SizeClass& sizeClass : coverage.classes)
        if (const std::string reason = "the size class " + describe(sizeClass.sizes);
            reasons.size() < mostReasons && std::ranges::count(reasons, reason) == 0)
            reasons.push_back(reason);
    return fmt::to_string(fmt::join(reasons, ", "));
}

bool covers(const Coverage& built, const Coverage& wanted) {
    const std::size_t sections = std::max({built.bySection.size(), wanted.bySection.size(), std::size_t{1}});
    for (std::size_t section = 0; section < sections; ++section)
        if ((wanted.formsOf(section) & ~built.formsOf(section)) != 0)
            return false;
    const auto isBuilt = [&](const Coverage::SizeClass& c) { return std::ranges::count(built.classes, c) > 0; };
    return built.types == wanted.types && built.classes.empty() == wanted.classes.empty() &&
           std::ranges::all_of(wanted.classes, isBuilt);
}

} // namespace tileroll
