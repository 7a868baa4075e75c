#include "sequence.hpp"

#include "function.hpp"
#include "runtime/compile.hpp"
#include "support/target_kinds.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

namespace tileroll::python {
namespace {

/// A plan that needs more takes it from memory that all share, and so is made anew for each launch. Its work dwarfs
/// that.
constexpr std::size_t mostOwnBytes = 256 << 10;

template <class T>
bool assign(T& place, T value) {
    return std::exchange(place, value) != value;
}

std::int64_t integerAt(const std::vector<Scalar>& numbers, std::size_t index) {
    return std::get<std::int64_t>(numbers.at(index));
}

} // namespace

Sequence::Layout::Layout(nb::handle description)
    : base(nb::cast<std::size_t>(description[0])), offset(nb::cast<std::size_t>(description[1])),
      type(parseDataType(nb::cast<std::string>(description[2])).value()),
      shape(nb::cast<std::vector<std::size_t>>(description[3])),
      strides(nb::cast<std::vector<std::size_t>>(description[4])) {}

bool Sequence::Layout::resize(TensorView& view, const Numbers& numbers) const {
    bool changed = false;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        changed |= assign(view.shape[axis], integerAt(numbers, shape[axis]));
        changed |= assign(view.strides[axis], integerAt(numbers, strides[axis]));
    }
    return changed;
}

bool Sequence::Layout::move(TensorView& view, const Numbers& numbers, const std::vector<char*>& bases) const {
    return assign<void*>(view.data, bases[base] ? bases[base] + integerAt(numbers, offset) * sizeOf(type) : nullptr);
}

std::size_t Sequence::Layout::reach(const Numbers& numbers) const {
    std::int64_t last = integerAt(numbers, offset);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (integerAt(numbers, shape[axis]) == 0)
            return 0;
        last += (integerAt(numbers, shape[axis]) - 1) * integerAt(numbers, strides[axis]);
    }
    return static_cast<std::size_t>((last + 1) * sizeOf(type));
}

bool Sequence::Layout::describes(const Tensor& tensor, const Numbers& numbers) const {
    const auto value = [&](std::size_t index) { return integerAt(numbers, index); };
    if (tensor.type != type || !std::ranges::equal(tensor.shape, shape, {}, {}, value))
        return false;
    std::int64_t dense = 1;
    for (std::size_t axis = shape.size(); axis-- > 0; dense *= tensor.shape[axis])
        if (tensor.shape[axis] > 1 && value(strides[axis]) != (tensor.strides.empty() ? dense : tensor.strides[axis]))
            return reach(numbers) == 0;
    return true;
}

Sequence::Step::Step(nb::handle description) : kernel(nb::cast<Kernel>(description[0])) {
    const Device device = nb::cast<bool>(description[3]) ? Device{} : deviceOf(kernel.target());
    for (const auto& [name, items] : nb::cast<std::map<std::string, nb::list>>(description[1]))
        for (const nb::handle item : items) {
            const Layout& layout = tensors.emplace_back(item);
            const std::vector<std::int64_t> axes(layout.shape.size());
            arguments.tensors[name].push_back({nullptr, layout.type, axes, axes, device});
        }
    for (const auto& [name, items] : nb::cast<std::map<std::string, std::vector<std::size_t>>>(description[2])) {
        scalars.insert(scalars.end(), items.begin(), items.end());
        arguments.scalars[name].resize(items.size());
    }
}

bool Sequence::Step::resize(const Numbers& numbers) {
    bool changed = false;
    for (auto layout = tensors.begin(); auto& [name, views] : arguments.tensors)
        for (TensorView& view : views)
            changed |= layout++->resize(view, numbers);
    for (auto index = scalars.begin(); auto& [name, values] : arguments.scalars)
        for (Scalar& value : values)
            changed |= assign(value, numbers.at(*index++));
    return changed;
}

bool Sequence::Step::move(const Numbers& numbers, const std::vector<char*>& bases) {
    bool changed = false;
    for (auto layout = tensors.begin(); auto& [name, views] : arguments.tensors)
        for (TensorView& view : views)
            changed |= layout++->move(view, numbers, bases);
    return changed;
}

Sequence::Sequence(const nb::list& tensors, const nb::list& steps, nb::object memory)
    : memory_(std::move(memory)), tables_(steps.size()) {
    for (const nb::handle layout : tensors)
        tensors_.emplace_back(layout);
    for (const nb::handle step : steps)
        steps_.emplace_back(step);
}

void Sequence::prepare(std::size_t step, const nb::tuple& numbers) const {
    const auto values = nb::cast<Numbers>(numbers);
    Step copy = steps_.at(step);
    const nb::gil_scoped_release released;
    // Planning reads no tensor, so any addresses serve that are aligned and far apart.
    constexpr std::size_t distance = std::size_t{1} << 40;
    std::vector<char*> bases;
    for (const Layout& layout : copy.tensors)
        while (bases.size() <= layout.base)
            bases.push_back(std::bit_cast<char*>((bases.size() + 1) * distance));
    copy.resize(values);
    copy.move(values, bases);
    copy.kernel.plan(copy.arguments);
}

void Sequence::take(const nb::tuple& numbers) {
    if (numbers.is(givenNumbers_))
        return;
    givenNumbers_.reset();
    numbers_ = nb::cast<Numbers>(numbers);
    slots_ = {0};
    for (Step& step : steps_) {
        if (step.resize(numbers_))
            step.plan.reset();
        for (const Layout& layout : step.tensors)
            if (layout.base >= tensors_.size()) {
                const std::size_t end = layout.base - tensors_.size() + 1;
                slots_.resize(std::max(slots_.size(), end + 1));
                slots_[end] = std::max(slots_[end], layout.reach(numbers_));
            }
    }
    constexpr std::size_t alignment = 256;
    for (std::size_t end = 1; end < slots_.size(); ++end)
        slots_[end] = slots_[end - 1] + (slots_[end] + alignment - 1) / alignment * alignment;
    givenNumbers_ = numbers;
}

void Sequence::reserve(Memory& memory, std::size_t bytes, const char* purpose) const {
    if (bytes <= memory.bytes)
        return;
    const nb::gil_scoped_acquire held;
    nb::list capsules;
    memory.owner = memory_(bytes, purpose);
    memory.data = static_cast<char*>(readTensor(memory.owner, capsules).data);
    memory.bytes = bytes;
}

void Sequence::run(Step& step, Memory& tables, Memory& scratch, const LaunchOptions& options) const {
    if (step.plan)
        return step.plan->launch(options);
    bool isShared = false;
    const auto allocate = [&](std::size_t bytes) -> std::shared_ptr<void> {
        isShared = bytes > mostOwnBytes;
        reserve(isShared ? scratch : tables, bytes, isShared ? "scratch" : "tables");
        return {std::shared_ptr<void>(), (isShared ? scratch : tables).data};
    };
    Plan plan = step.kernel.plan(step.arguments, {.stream = options.stream, .allocate = std::cref(allocate)});
    plan.launch(options);
    if (!isShared)
        step.plan = std::move(plan);
}

std::int64_t Sequence::launch(const nb::list& tensors, const nb::tuple& numbers, std::uintptr_t stream, int threads) {
    std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) {
        const nb::gil_scoped_release released;
        lock.lock();
    }
    take(numbers);
    nb::list capsules;
    std::vector<char*> bases;
    for (const Layout& layout : tensors_) {
        const Tensor tensor = readTensor(tensors[bases.size()], capsules);
        if (!layout.describes(tensor, numbers_))
            return std::ssize(bases);
        bases.push_back(static_cast<char*>(tensor.data));
    }
    const LaunchOptions options{std::bit_cast<void*>(stream), threads};
    // Launches on the last stream may still be using their tables.
    if (assign(stream_, options.stream)) {
        tables_.assign(steps_.size(), {});
        for (Step& step : steps_)
            step.plan.reset();
    }
    Memory temporaries, scratch;
    reserve(temporaries, slots_.back(), "temporaries");
    for (const std::size_t start : slots_)
        bases.push_back(temporaries.data + start);

    const nb::gil_scoped_release released;
    for (std::size_t i = 0; i < steps_.size(); ++i) {
        if (steps_[i].move(numbers_, bases))
            steps_[i].plan.reset();
        run(steps_[i], tables_[i], scratch, options);
    }
    return -1;
}

void defineSequence(nb::module_& module) {
    const auto construct = [](Kernel* kernel, const Program& program, const std::string& kind,
                              const std::string& architecture, int device) {
        Target target = Target::named(kind, architecture);
        target.device = device;
        new (kernel) Kernel(
            program, {.target = target, .lazy = true, .watch = watcherOf(describeCompile(program.ir(), target))});
    };
    nb::class_<Kernel>(module, "Kernel").def("__init__", construct);
    nb::class_<Sequence>(module, "Sequence")
        .def(nb::init<const nb::list&, const nb::list&, nb::object>())
        .def("prepare", &Sequence::prepare)
        .def("launch", &Sequence::launch);
}

} // namespace tileroll::python
