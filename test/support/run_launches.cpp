#include "support/run_launches.hpp"

#include "io/tensor.hpp"
#include "reference/symbols.hpp"
#include "support/check.hpp"
#include "support/stack.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <utility>

namespace tileroll::test {
namespace {

using reference::Key;
using reference::Mode;
using reference::Range;

/// One tensor, and who has touched each of its elements in this launch.
struct Memory {
    static constexpr std::int64_t nobody = 0, several = -1, written = -2;

    Tensor tensor;
    std::vector<std::int64_t> strides = stridesOf(tensor);
    std::vector<std::int64_t> touchedBy{};
};

class Machine {
public:
    Machine(const ir::Program& program, const Launches& launches, const Arguments& arguments)
        : symbols_(program, inputsOf(program, arguments), Mode::Nominal), buffers_(launches.buffers) {
        for (const Buffer& buffer : buffers_) {
            std::vector<Memory>& items = memory_.emplace_back();
            for (std::size_t item = 0; item < countFor(buffer.perItem); ++item) {
                std::vector<std::int64_t> shape;
                for (const Axis& axis : buffer.shape)
                    shape.push_back(valueOf(axis.size, item));
                items.push_back({buffer.isTemporary()
                                     ? dirty(buffer.types[0], shape)
                                     : withShape(arguments.tensors.at(buffer.name).at(item), buffer, shape)});
            }
        }
    }

    std::size_t countFor(bool perItem) const { return perItem ? symbols_.items() : 1; }

    Key valueOf(const Expr& e, std::size_t item) {
        // The plan has an operation that no Program has.
        const Expr plain = Rewriter([&](const Expr& node, Rewriter&) {
            return node.op() == Op::Log2Ceil ? apply(Op::Log2Ceil, {valueOf(node.operand(0), item)}) : Expr();
        })(e);
        Range value;
        symbols_.prepared(plain, item).evaluate({}, {&value, 1});
        return value.low;
    }

    Memory& memoryOf(int buffer, std::size_t item) { return memory_[buffer].at(buffers_[buffer].perItem ? item : 0); }

    void startLaunch(const Launch& launch) {
        for (std::vector<Memory>& items : memory_)
            for (Memory& memory : items)
                memory.touchedBy.clear();
        for (const Section& section : launch.sections)
            for (const Pass& pass : section.passes)
                for (const Write& write : pass.writes)
                    for (Memory& memory : memory_[write.access.buffer])
                        memory.touchedBy.resize(elementCount(memory.tensor));
    }

    std::int64_t newPoint() { return ++points_; }

private:
    const Arguments& inputsOf(const ir::Program& program, const Arguments& arguments) {
        inputs_ = arguments;
        for (const Buffer& buffer : program.buffers)
            if (buffer.role == Buffer::Role::Output)
                inputs_.tensors.erase(buffer.name);
        return inputs_;
    }

    static Tensor dirty(DataType type, const std::vector<std::int64_t>& shape) {
        const Tensor tensor = Tensor::allocate(type, shape);
        std::memset(tensor.data, 0x5B, byteCount(tensor));
        return tensor;
    }

    /// A `*S` counts as one axis, so only the product of the sizes can be compared.
    static Tensor withShape(const TensorView& view, const Buffer& buffer, const std::vector<std::int64_t>& shape) {
        const bool hasStar = std::ranges::any_of(buffer.shape, [](const Axis& axis) { return !axis.star.empty(); });
        check(hasStar ? byteCount(shape, 1) == elementCount(view) : shape == view.shape, "buffers keep their shapes");
        return {view};
    }

    Arguments inputs_{};
    reference::Symbols symbols_;
    const std::vector<Buffer>& buffers_;
    std::vector<std::vector<Memory>> memory_;
    std::int64_t points_ = 0;
};

/// A section for one item, as lists of steps over slots that hold a value each.
class SectionRunner {
public:
    SectionRunner(Machine& machine, const Launches& launches, std::size_t item, std::int64_t longestRow)
        : machine_(machine), buffers_(launches.buffers), item_(item), longestRow_(longestRow) {}

    void run(const Section& section) {
        for (const Read& size : section.sizes)
            compile(size);
        runNow();
        const Step body = [passes = compile(section), this] {
            row_ = machine_.newPoint();
            for (const Step& pass : passes)
                pass();
        };
        loop(axes_, 0, body);
    }

private:
    using Step = std::function<void()>;
    using Starts = std::vector<Step>;
    struct Loop {
        Range* index;
        Key extent;
    };

    static void loop(const std::vector<Loop>& axes, std::size_t depth, const Step& body) {
        if (depth == axes.size())
            return body();
        for (Key position = 0; position < axes[depth].extent; ++position) {
            *axes[depth].index = reference::exactly(position);
            loop(axes, depth + 1, body);
        }
    }

    void runNow() {
        for (const Step& step : std::exchange(steps_, {}))
            step();
    }

    Range* define(const Expr& variable) {
        check(!slots_.contains(variable), "a variable is defined once");
        return slots_[variable] = &values_.emplace_back();
    }

    std::vector<Loop> compile(const std::vector<Expr>& axes) {
        std::vector<Loop> loops;
        for (const Expr& axis : axes) {
            const Range* extent = slotOf(extentOf(axis));
            runNow();
            loops.push_back({define(axis), extent->low});
        }
        return loops;
    }

    std::vector<Step> compile(const Section& section) {
        axes_ = compile(section.axes);
        std::vector<Step> passes;
        for (const Pass& pass : section.passes) {
            check(pass.reductions.empty() || pass.writes.empty(), "no pass has both reductions and writes");
            passes.push_back(compile(pass, section.kind));
        }
        using enum Section::Kind;
        if (section.kind == Elementwise || section.kind == Reduction || section.kind == Product ||
            section.kind == Search)
            check(section.passes.back().axes.empty() && passes.size() == (section.kind == Elementwise ? 1 : 2),
                  "kinds hold");
        if (section.kind == Section::Kind::Product)
            check(section.passes[0].axes.size() == 1 && section.passes[0].reductions.size() == 1, "a product is alone");
        return passes;
    }

    Step compile(const Pass& pass, Section::Kind kind) {
        const std::vector<Loop> axes = compile(pass.axes);
        Key length = 1;
        for (const Loop& axis : axes)
            length *= axis.extent;
        check(kind != Section::Kind::Rows || length <= longestRow_, "rows are short");

        const auto outside = slots_;
        Starts starts;
        if (pass.sortedPlace)
            compileSortedPlace(pass.sortedPlace, axes);
        std::vector<FoldState> states;
        for (const Reduction& reduction : pass.reductions)
            states.push_back(newState(reduction.init, starts, reduction.soFar));
        for (const Pass& scores : pass.scores) {
            const std::vector<Step> before = std::exchange(steps_, {});
            const Step product = compile(scores, kind);
            steps_ = before;
            steps_.push_back(product);
        }
        for (const Read& read : pass.reads)
            compile(read);
        if (pass.key)
            steps_.push_back([key = slotOf(pass.key), this] { keys_.emplace_back(key->low, keys_.size()); });
        for (const RunningFold& scan : pass.scans) {
            const FoldState state = newState(scan.starts, starts);
            advance(state, ruleOf(scan.kind).merge(state, scan.terms));
            for (std::size_t part = 0; part < state.size(); ++part)
                slots_[scan.results[part]] = slots_.at(state[part]);
        }
        for (const Write& write : pass.writes)
            compile(write);
        for (std::size_t k = 0; k < states.size(); ++k)
            advance(states[k], ruleOf(pass.reductions[k].kind).step(states[k], pass.reductions[k].terms));
        const Step body = [steps = std::exchange(steps_, {}), isRow = pass.writes.empty(), this] {
            reader_ = isRow ? row_ : machine_.newPoint();
            for (const Step& step : steps)
                step();
        };
        std::vector<Range*> results;
        for (std::size_t k = 0; k < states.size(); ++k)
            results.push_back(slotOf(ruleOf(pass.reductions[k].kind).finish(states[k])));
        // A scan's starts are read for the next pass.
        if (!pass.reductions.empty() || !pass.writes.empty() || pass.key)
            slots_ = outside;
        for (std::size_t k = 0; k < results.size(); ++k)
            slots_[pass.reductions[k].result] = results[k];
        for (const Expr& axis : pass.axes)
            slots_.erase(axis);
        return [=, this, finish = std::exchange(steps_, {}), sorts = bool(pass.key)] {
            if (sorts)
                keys_.clear();
            for (const Step& start : starts)
                start();
            loop(axes, 0, body);
            if (sorts)
                std::ranges::sort(keys_);
            for (const Step& step : finish)
                step();
        };
    }

    void compileSortedPlace(const Expr& place, const std::vector<Loop>& axes) {
        steps_.push_back([result = define(place), rank = axes.empty() ? nullptr : axes[0].index, this] {
            *result = reference::exactly(keys_.at(rank ? rank->low : 0).second);
        });
    }

    /// Variables that hold a state. Their slots join `starts`, with those of their first values.
    FoldState newState(const FoldState& firsts, Starts& starts, const Expr& named = {}) {
        FoldState state;
        for (const Expr& first : firsts) {
            state.push_back(named ? named
                                  : variable({.name = "state", .type = first.type(), .id = int(values_.size())}));
            const std::vector<Step> inLoop = std::exchange(steps_, {});
            Range* value = slotOf(first);
            starts.push_back([part = define(state.back()), value, steps = std::exchange(steps_, inLoop)] {
                for (const Step& step : steps)
                    step();
                *part = *value;
            });
        }
        return state;
    }

    void advance(const FoldState& state, const FoldState& next) {
        std::vector<std::pair<Range*, const Range*>> updates;
        for (const Expr& part : next) {
            Range* copy = &values_.emplace_back();
            steps_.push_back([copy, value = slotOf(part)] { *copy = *value; });
            updates.emplace_back(slots_.at(state[updates.size()]), copy);
        }
        steps_.push_back([updates] {
            for (const auto& [part, value] : updates)
                *part = *value;
        });
    }

    /// Calls `touch` with the element and its entry in `touchedBy`, unless a guard fails.
    template <class Touch>
    void compile(const Access& access, Touch touch) {
        std::vector<std::pair<const Range*, Key>> axes;
        check(access.index.size() == buffers_[access.buffer].shape.size(), "an index has its buffer's axes");
        for (std::size_t axis = 0; axis < access.index.size(); ++axis)
            axes.emplace_back(slotOf(access.index[axis]),
                              machine_.valueOf(buffers_[access.buffer].shape[axis].size, item_));
        Memory& memory = machine_.memoryOf(access.buffer, item_);
        steps_.push_back([=, &memory, condition = slotOf(access.condition), type = access.type] {
            Key flat = 0;
            for (const auto& [position, size] : axes) {
                if (condition->low == 0 || position->low < 0 || position->low >= size)
                    return;
                flat = flat * size + position->low;
            }
            if (condition->low == 0)
                return;
            check(type == (memory.tensor.type == DataType::Bool ? DataType::U8 : memory.tensor.type), "types match");
            Key offset = 0;
            Key rest = flat;
            for (std::size_t axis = memory.strides.size(); axis-- > 0; rest /= memory.tensor.shape[axis])
                offset += rest % memory.tensor.shape[axis] * memory.strides[axis];
            touch(elementAt(memory.tensor, offset), memory.touchedBy.empty() ? nullptr : &memory.touchedBy[flat]);
        });
    }

    void compile(const Read& read) {
        Range* result = &values_.emplace_back();
        steps_.push_back([result] { *result = {}; });
        compile(read.access, [result, type = read.access.type, this](const char* element, std::int64_t* touchedBy) {
            *result = reference::load(type, element);
            if (touchedBy == nullptr)
                return;
            check(*touchedBy != Memory::written, "a launch does not read what it has written");
            *touchedBy =
                *touchedBy == Memory::nobody || *touchedBy == row_ || *touchedBy == reader_ ? reader_ : Memory::several;
        });
        slots_[read.result] = result;
    }

    void compile(const Write& write) {
        check(write.value.type() == Type(write.access.type), "a write's value has its type");
        const auto isRead = [](const Expr& v) { return v.asVariable()->origin == Origin::Local; };
        const bool scatters = write.combine || std::ranges::any_of(write.access.index, [&](const Expr& position) {
                                  return std::ranges::any_of(variablesOf(position), isRead);
                              });
        const DataType type = write.access.type;
        compile(write.access, [=, value = slotOf(write.value), combine = write.combine, this](char* element,
                                                                                              std::int64_t* touchedBy) {
            check(*touchedBy == Memory::nobody || *touchedBy == row_ || *touchedBy == reader_ ||
                      (scatters && *touchedBy == Memory::written),
                  "only a scatter writes an element twice, and nothing writes one that another point reads");
            *touchedBy = Memory::written;
            const Range result = combine ? reference::evaluate({operationOf(*combine), type, type, 2, Mode::Nominal},
                                                               reference::load(type, element), *value, *value)
                                         : *value;
            reference::store(type, element, result.low);
        });
    }

    void addStep(const reference::Operation& operation, Range* result, const Range* a, const Range* b, const Range* c) {
        steps_.push_back([=] { *result = reference::evaluate(operation, *a, *b, *c); });
    }

    Range* slotOf(const Expr& e) {
        if (const auto found = slots_.find(e); found != slots_.end())
            return found->second;
        if (e.time() != Time::Kernel) {
            check(!e.perItem() || item_ < machine_.countFor(true), "only a section per item names an item's values");
            return slots_[e] = &values_.emplace_back(reference::exactly(machine_.valueOf(e, item_)));
        }
        check(e.op() != Op::Variable && e.op() != Op::Call, "a variable is defined before its use");
        std::vector<Range*> operands;
        for (const Expr& operand : e.operands())
            operands.push_back(slotOf(operand));
        const int arity = e.op() == Op::Select || e.op() == Op::Fma ? 3 : std::min<int>(operands.size(), 2);
        const reference::Operation operation{e.op(), e.type().element, e.operand(0).type().element, arity,
                                             Mode::Nominal};
        Range* result = &values_.emplace_back();
        addStep(operation, result, operands[0], operands[std::min(arity - 1, 1)], operands[arity - 1]);
        for (std::size_t next = arity; next < operands.size(); ++next)
            addStep(operation, result, result, operands[next], result);
        return slots_[e] = result;
    }

    Machine& machine_;
    const std::vector<Buffer>& buffers_;
    std::size_t item_;
    std::int64_t longestRow_;
    std::deque<Range> values_;
    std::unordered_map<Expr, Range*> slots_;
    std::vector<Step> steps_;
    std::vector<Loop> axes_;
    /// Of the row that is being sorted, each with its position.
    std::vector<std::pair<Key, Key>> keys_;
    /// The point of the section, and who reads now: that point, or one of a pass of writes.
    std::int64_t row_ = Memory::several;
    std::int64_t reader_ = Memory::several;
};

} // namespace

int runLaunches(const ir::Program& program, const Launches& launches, const Arguments& arguments,
                std::int64_t longestRow) {
    int count = 0;
    withStackRoom([&] {
        Machine machine(program, launches, arguments);
        for (const Launch& launch : launches.launches) {
            check(!launch.condition.perItem(), "a launch's condition is the same for all items");
            if (machine.valueOf(launch.condition, 0) == 0)
                continue;
            ++count;
            machine.startLaunch(launch);
            // A section that is not per item gets one past the last, so that any use of an item fails.
            for (const Section& section : launch.sections)
                for (std::size_t item = 0; item < machine.countFor(section.perItem); ++item)
                    SectionRunner(machine, launches, section.perItem ? item : machine.countFor(true), longestRow)
                        .run(section);
        }
    });
    return count;
}

} // namespace tileroll::test
