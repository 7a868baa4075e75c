#include "sections/scatter_plans.hpp"

#include "sections/views.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

namespace tileroll::sections {
namespace {

class ScatterPlanner {
public:
    explicit ScatterPlanner(const ir::Program& program) : program_(program), lastUse_(program.values.size()) {
        for (std::size_t id = 0; id < program.values.size(); ++id) {
            const ir::Value& value = program.values[id];
            const auto* input = std::get_if<ir::Input>(&value.operation);
            bool reads = input && program.buffers[input->buffer].role == Buffer::Role::InPlace;
            for (const ir::ValueId operand : value.operands) {
                lastUse_[std::size_t(operand)] = id;
                reads = reads || readsInPlace_[std::size_t(operand)];
            }
            readsInPlace_.push_back(reads);
        }
        hasUser_ = {lastUse_.begin(), lastUse_.end()};
        for (const ir::Output& output : program.outputs)
            lastUse_[std::size_t(output.value)] = program.values.size();
        for (const ir::DeviceSplit& split : program.deviceSplits) {
            lastUse_[std::size_t(split.sizes)] = program.values.size();
            hasUser_[std::size_t(split.sizes)] = true;
        }
    }

    std::map<ir::ValueId, ScatterPlan> run() {
        for (std::size_t id = 0; id < program_.values.size(); ++id)
            if (is<ir::Scatter>(program_.values[id]))
                planAlone(ir::ValueId(id));
        for (const ir::Output& output : program_.outputs)
            if (plans_.contains(output.value) && !plans_.at(output.value).buffer)
                placeInOutput(output);
        return std::move(plans_);
    }

private:
    /// The values before `scatter` that follow from its base. Nothing if any of them is of use to a later value too.
    std::optional<std::set<ir::ValueId>> readersOfBase(ir::ValueId scatter) const {
        std::set readers{program_[scatter].operands[0]};
        for (auto id = std::size_t(*readers.begin()); id < std::size_t(scatter); ++id) {
            if (std::ranges::any_of(program_.values[id].operands,
                                    [&](ir::ValueId operand) { return readers.contains(operand); }))
                readers.insert(ir::ValueId(id));
            if (readers.contains(ir::ValueId(id)) && lastUse_[id] > std::size_t(scatter))
                return std::nullopt;
        }
        return readers;
    }

    void planAlone(ir::ValueId id) {
        const ir::Value &value = program_[id], &base = program_[value.operands[0]];
        ScatterPlan& plan = plans_[id];
        const auto readers = is<ir::Scatter>(base) && base.perItem == value.perItem ? readersOfBase(id) : std::nullopt;
        plan.overwritesBase = readers.has_value();
        for (const ir::ValueId operand : std::span(value.operands).subspan(1))
            if (readsInPlace_[std::size_t(operand)] || (readers && readers->contains(operand)))
                plan.heldOperands.insert(operand);
    }

    void placeInOutput(const ir::Output& output) {
        const Buffer& buffer = program_.buffers[output.buffer];
        if (buffer.types != std::vector{program_[output.value].type} ||
            buffer.perItem != program_[output.value].perItem)
            return;
        std::vector chain{output.value};
        while (plans_.at(chain.back()).overwritesBase)
            chain.push_back(program_[chain.back()].operands[0]);
        if (buffer.role == Buffer::Role::InPlace) {
            const auto* input = std::get_if<ir::Input>(&program_[program_[chain.back()].operands[0]].operation);
            if (!input || input->buffer != output.buffer)
                return;
            const bool hasOtherReaders = !readersOfBase(chain.back());
            const bool isStoredOnce = std::ranges::count(program_.outputs, output.value, &ir::Output::value) == 1;
            if (hasOtherReaders && (chain.size() > 1 || hasUser_[std::size_t(output.value)] || !isStoredOnce))
                return;
            plans_.at(chain.back()).overwritesBase = true;
            plans_.at(chain.back()).isLast = hasOtherReaders;
        }
        for (const ir::ValueId id : chain)
            plans_.at(id).buffer = output.buffer;
    }

    const ir::Program& program_;
    /// By value. An output is used after them all.
    std::vector<std::size_t> lastUse_;
    std::vector<bool> hasUser_;
    std::vector<bool> readsInPlace_;
    std::map<ir::ValueId, ScatterPlan> plans_;
};

} // namespace

std::map<ir::ValueId, ScatterPlan> planScatters(const ir::Program& program) {
    return ScatterPlanner(program).run();
}

} // namespace tileroll::sections
