#include "sections/costly_values.hpp"

#include "sections/views.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace tileroll::sections {
namespace {

constexpr std::size_t mostIndices = 24;
/// So few operations cost no more than reading a temporary.
constexpr int cheapOperations = 3;

/// Passes the indices at which values are wanted from users to operands. They are counted for each iteration space
/// apart: sections that share nothing do not make one another larger.
class Demands {
public:
    explicit Demands(const ir::Program& program) : program_(program), wanted_(program.values.size()) {
        for (const ir::Output& output : program.outputs)
            wantWhole(output.value);
        for (const ir::DeviceSplit& split : program.deviceSplits)
            wantWhole(split.sizes);
    }

    bool isRepeated(ir::ValueId id) {
        return std::ranges::any_of(of(id), [](const auto& space) { return space.second.size() > mostIndices; });
    }

    void hold(ir::ValueId id) {
        of(id).clear();
        wantWhole(id);
    }

    void passOn(ir::ValueId id) {
        const ir::Value& value = program_[id];
        const bool computedOnce = isComputedWhole(program_, value);
        for (const auto& [space, indices] : std::exchange(of(id), {})) {
            if (computedOnce) {
                for (const ir::ValueId operand : value.operands)
                    of(operand)[space].insert(axesOver(program_[operand].shape, (static_cast<int>(id) + 1) * 32));
            } else {
                for (const Index& index : indices)
                    passOn(value, space, index);
            }
        }
    }

private:
    using Spaces = std::map<std::size_t, std::set<Index>>;

    Spaces& of(ir::ValueId id) { return wanted_[static_cast<std::size_t>(id)]; }

    void wantWhole(ir::ValueId id) {
        const std::vector<Expr>& shape = program_[id].shape;
        of(id)[spaces_.emplace(shape, spaces_.size()).first->second].insert(axesOver(shape, 0));
    }

    void passOn(const ir::Value& value, std::size_t space, const Index& index) {
        const OperandAt want = [&](std::size_t position) {
            const ir::ValueId operand = value.operands[position];
            of(operand)[space].insert(index);
            return pending(operand, computeType(program_[operand].type), index);
        };
        if (const auto* map = std::get_if<ir::Map>(&value.operation)) {
            instantiate(map->body, index, want);
        } else if (is<ir::Reduce>(value) || is<ir::Product>(value)) {
            for (const Index& point : pointsOf(reducedExtents(program_, value)))
                for (std::size_t operand = 0; operand < value.operands.size(); ++operand)
                    of(value.operands[operand])[space].insert(termIndex(value, operand, index, point));
        } else if (!is<ir::Input>(value)) {
            of(value.operands[0])[space].insert(sourceIndex(program_, value, index, want));
        }
    }

    const ir::Program& program_;
    std::vector<Spaces> wanted_;
    std::map<std::vector<Expr>, std::size_t> spaces_;
};

/// For each value, whether it takes more than a few operations and inlining would repeat them.
std::vector<bool> findWorthHolding(const ir::Program& program) {
    std::vector<int> operations;
    std::vector<bool> worthHolding;
    for (const ir::Value& value : program.values) {
        const bool isLeaf = is<ir::Input>(value) || isComputedWhole(program, value);
        int count = 0;
        if (!isLeaf) {
            count = isView(value) ? 0 : 1;
            for (const ir::ValueId operand : value.operands)
                count = std::min(count + operations[static_cast<std::size_t>(operand)], cheapOperations + 1);
        }
        operations.push_back(count);
        worthHolding.push_back(count > cheapOperations && !isView(value));
    }
    return worthHolding;
}

/// Each reduction computes again all that leads to its terms, so a long chain of them is cut now and then.
std::vector<bool> findCutsInChains(const ir::Program& program) {
    constexpr int mostLevels = 8;
    std::vector<int> levels;
    std::vector<bool> cuts(program.values.size());
    for (const ir::Value& value : program.values) {
        int level = 0;
        for (const ir::ValueId operand : value.operands)
            level = std::max(level, levels[static_cast<std::size_t>(operand)]);
        if (!is<ir::Reduce>(value) && isComputedWhole(program, value))
            level = 0;
        if (is<ir::Reduce>(value) && level >= mostLevels && is<ir::Map>(program[value.operands[0]])) {
            const auto terms = static_cast<std::size_t>(value.operands[0]);
            cuts[terms] = true;
            level = levels[terms] = 0;
        }
        levels.push_back(level + (is<ir::Reduce>(value) ? 1 : 0));
    }
    return cuts;
}

} // namespace

std::vector<bool> findCostlyValues(const ir::Program& program) {
    std::vector<bool> costly = findWorthHolding(program);
    const std::vector<bool> cuts = findCutsInChains(program);
    Demands demands(program);
    for (std::size_t position = costly.size(); position-- > 0;) {
        const auto id = static_cast<ir::ValueId>(position);
        costly[position] = cuts[position] || (costly[position] && demands.isRepeated(id));
        if (costly[position])
            demands.hold(id);
        demands.passOn(id);
    }
    return costly;
}

} // namespace tileroll::sections
