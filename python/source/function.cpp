#include "function.hpp"

#include "runtime/backend.hpp"
#include "runtime/compile.hpp"
#include "support/target_kinds.hpp"

#include <tileroll/error.hpp>

#include <algorithm>

namespace tileroll::python {
namespace {

constexpr std::size_t mostEntries = 32, mostPlansPerEntry = 32, mostCachedBytes = std::size_t{128} << 20;
// Each plan that is kept can stop malloc from reusing the place of a freed output. Until the cache is full, every call
// then writes to new memory, at a new address that takes one more plan.
constexpr std::size_t mostPlansWithNewHostOutputs = 4;

template <class Work>
auto withoutGil(const Work& work) {
    const nb::gil_scoped_release released;
    return work();
}

/// As `_libraries` names a device: None for the host.
nb::object gpuOf(Device device) {
    if (device.kind == Device::Kind::Host)
        return nb::none();
    return nb::make_tuple(device.kind == Device::Kind::Sycl ? "xpu" : "cuda", device.index);
}

nb::tuple tupleOf(const std::vector<std::int64_t>& numbers) {
    nb::list list;
    for (const std::int64_t number : numbers)
        list.append(number);
    return nb::tuple(list);
}

void tellAutograd(const Place& place, const nb::list& written) {
    if (written.size() > 0)
        place.library.attr("mark_written")(written);
}

/// Several times as fast, but only for tensors that are known not to be inference tensors.
void tellAutogradOfPlan(const Place& place, const nb::list& written) {
    const TorchApi* const torch = written.size() > 0 ? &*classOf(written[0])->torch : nullptr;
    if (!torch || !torch->bumpVersion)
        return tellAutograd(place, written);
    for (const nb::handle tensor : written)
        torch->bumpVersion(torch->handleOf(tensor));
}

/// Puts the pending work on tensors of libraries other than PyTorch before whatever is next launched on `stream`.
void makeReady(const nb::list& foreign, void* stream) {
    for (const nb::handle tensor : foreign)
        libraries().attr("make_ready")(tensor, reinterpret_cast<std::uintptr_t>(stream));
}

/// DLPack cannot make another library wait for our stream, and JAX's streams do not wait for the default one. So with
/// such tensors, the host waits.
void launchAndOrder(Plan& plan, const LaunchOptions& options, const Backend& backend, bool hasForeign) {
    withoutGil([&] {
        plan.launch(options);
        if (hasForeign)
            backend.synchronize(options.stream);
    });
}

} // namespace

std::function<void(const CompileProgress&)> watcherOf(std::string subject) {
    return [subject = std::move(subject)](const CompileProgress& progress) {
        const nb::gil_scoped_acquire held;
        if (PyErr_CheckSignals() != 0)
            throw nb::python_error();
        if (progress.done)
            nb::module_::import_("tileroll._log")
                .attr("report_compile")(subject.c_str(), progress.reason.c_str(), progress.seconds, progress.cached);
    };
}

LaunchOptions Place::launchOptions() const {
    if (device.kind == Device::Kind::Host)
        return {.threads = nb::cast<int>(library.attr("threads")())};
    return {.stream = PyLong_AsVoidPtr(nb::int_(library.attr("stream")(gpuOf(device))).ptr())};
}

bool Place::isCapturing() const {
    return nb::cast<bool>(library.attr("is_capturing")(gpuOf(device)));
}

BoundPlan::BoundPlan(Program program, std::shared_ptr<const Interface> interface,
                     std::shared_ptr<const Backend> backend, const Call& call, Place place, Planned planned)
    : program_(std::move(program)), interface_(std::move(interface)), backend_(std::move(backend)),
      place_(std::move(place)), planned_(std::move(planned)), results_(call.results()),
      written_(place_.library.attr("tracked")(results_)), foreignOnGpu_(call.foreignOnGpu), capsules_(call.capsules),
      tensors_(call.tensors()), counts_(call.counts()),
      aliases_(place_.library.attr("aliases")(call.tensors(Buffer::Role::Input))), whereabouts_(tensors_),
      scalars_(call.scalars()), stream_(place_.launchOptions().stream) {
    // So that any stream finds the tables filled.
    if (planned_.memory.is_valid())
        place_.library.attr("finish")(gpuOf(place_.device));
}

bool BoundPlan::launch(const nb::dict& scalars) {
    std::vector<std::pair<std::string, Scalar>> settings;
    for (const auto [name, value] : scalars) {
        const std::string text = nb::str(name).c_str();
        const auto id = interface_->signature.findSymbol(text);
        if (!id || interface_->signature.symbols[*id].variable.time() != Time::Launch)
            planned_.plan->set(text, {}); // Throws, with the reason.
        settings.emplace_back(text, readScalars(interface_->signature.symbols[*id], value).front());
    }
    const LaunchOptions options = place_.launchOptions();
    if (std::exchange(stream_, options.stream) != options.stream && planned_.memory.is_valid())
        place_.library.attr("share_with_stream")(planned_.memory);
    const bool hasForeign = foreignOnGpu_.size() > 0 && !place_.isCapturing();
    if (hasForeign)
        makeReady(foreignOnGpu_, options.stream);

    if (!whereabouts_.areUnchanged())
        return false;
    if (std::exchange(running_, true))
        throw Error("another thread is launching this plan: its launches must not overlap");
    const std::unique_ptr<bool, void (*)(bool*)> done(&running_, [](bool* running) { *running = false; });
    for (const auto& [name, value] : settings) {
        planned_.plan->set(name, value);
        scalars_[name.c_str()] = toPython(value);
    }
    launchAndOrder(*planned_.plan, options, *backend_, hasForeign);
    tellAutogradOfPlan(place_, written_);
    return true;
}

nb::tuple BoundPlan::arguments() const {
    nb::dict inputs, out;
    inputs.update(scalars_);
    Py_ssize_t next = 0, nextAlias = 0;
    for (std::size_t id = 0; id < counts_.size(); ++id) {
        const Buffer& buffer = program_.ir().buffers[id];
        const bool isReadOnly = buffer.role == Buffer::Role::Input;
        nb::list items;
        for (; items.size() < counts_[id]; ++next, nextAlias += isReadOnly) {
            // An input that the caller has let go of keeps the memory that it had.
            const bool isOnlyOurs = isReadOnly && Py_REFCNT(PyList_GET_ITEM(tensors_.ptr(), next)) == 1;
            items.append(isOnlyOurs ? aliases_[nextAlias] : tensors_[next]);
        }
        (buffer.role == Buffer::Role::Output ? out : inputs)[buffer.name.c_str()] =
            buffer.perItem ? nb::object(items) : nb::object(items[0]);
    }
    return nb::make_tuple(inputs, out);
}

Function::Function(Program program, const std::string& target, const std::string& architecture,
                   const nb::dict& schedule, bool checkIndices)
    : program_(std::move(program)), interface_(std::make_shared<Interface>(program_.ir())), architecture_(architecture),
      schedule_(program_.schedule()), checkIndices_(checkIndices) {
    if (!target.empty())
        target_ = Target::named(target, architecture);
    for (const auto [key, value] : schedule)
        schedule_.set(nb::str(key).c_str(), nb::str(value).c_str());
}

Place Function::placeOf(const Call& call) const {
    Device device = call.device.value_or(Device{});
    // Planning names any tensor that is elsewhere.
    const bool mayStayOnHost = target_ && target_->kind == Target::Kind::Sycl && device.kind == Device::Kind::Host;
    if (target_ && runsOnGpu(*target_) && !mayStayOnHost)
        device.kind = deviceOf(*target_).kind;
    else if (target_)
        device = {};
    return {call.tensorClass ? call.tensorClass->library : libraries().attr("default_library")(), device};
}

Function::Compiled& Function::compiledFor(Device device) {
    const auto find = [&] { return std::ranges::find(compiled_, device, &Compiled::device); };
    if (const auto found = find(); found != compiled_.end())
        return *found;
    Target target = target_.value_or(Target{});
    if (!target_ && device.kind != Device::Kind::Host)
        target = Target::named(nameOf(device.kind), architecture_);
    target.device = device.index;
    Compiled made = withoutGil([&] {
        const std::shared_ptr<const Backend> backend = backendFor(target);
        const auto watch = watcherOf(describeCompile(program_.ir(), backend->target()));
        return Compiled{
            device,
            Kernel(
                program_,
                {.target = target, .schedule = schedule_, .lazy = true, .watch = watch, .checkIndices = checkIndices_}),
            backend};
    });
    // Another thread may have been quicker.
    return find() != compiled_.end() ? *find() : compiled_.emplace_back(std::move(made));
}

Function::Entry Function::makeEntry(Call& call, const Place& place) {
    Arguments arguments = call.arguments();
    Entry entry{std::move(call.geometry), &compiledFor(place.device), std::move(arguments)};
    const auto isMissing = [&](std::size_t buffer) {
        return !entry.arguments.tensors.contains(program_.ir().buffers[buffer].name);
    };
    const std::vector<std::size_t>& buffers = interface_->signature.outputs;
    if (std::none_of(buffers.begin(), buffers.end(), isMissing))
        return entry;

    auto outputs = entry.compiled->kernel.outputsFor(entry.arguments);
    for (const std::size_t buffer : buffers) {
        if (!isMissing(buffer))
            continue;
        const std::string& name = program_.ir().buffers[buffer].name;
        nb::list wanted;
        for (const TensorView& view : entry.arguments.tensors[name] = std::move(outputs.at(name))) {
            const std::string_view type = nameOf(view.type);
            wanted.append(
                nb::make_tuple(tupleOf(view.shape), tupleOf(view.strides), nb::str(type.data(), type.size())));
        }
        entry.allocators.emplace_back(buffer, place.library.attr("allocator")(wanted, gpuOf(place.device)));
    }
    return entry;
}

void Function::allocateOutputs(Call& call, Entry& entry) const {
    for (const auto& [buffer, allocate] : entry.allocators)
        call.addOutput(buffer, nb::list(allocate()), entry.arguments.tensors.at(program_.ir().buffers[buffer].name));
}

Planned Function::makePlan(Call& call, Entry& entry, const Place& place, void* stream) {
    call.update(entry.arguments);
    Planned planned{std::move(call.addresses)};
    Compiled& compiled = *entry.compiled;
    const auto allocate = [&](std::size_t bytes) -> std::shared_ptr<void> {
        planned.bytes = bytes;
        if (place.device.kind != Device::Kind::Host) {
            const nb::gil_scoped_acquire held;
            if (nb::object memory = place.library.attr("scratch")(bytes, gpuOf(place.device)); !memory.is_none()) {
                nb::list capsules;
                planned.memory = std::move(memory);
                return {std::shared_ptr<void>(), readTensor(planned.memory, capsules).data};
            }
        }
        return compiled.backend->allocate(bytes);
    };
    std::vector<std::string> warnings;
    withoutGil([&] {
        planned.plan = compiled.kernel.plan(entry.arguments, {.stream = stream, .allocate = std::cref(allocate)});
        warnings = compiled.kernel.warnings();
    });
    ++plansMade_;
    while (compiled.warningsShown < warnings.size())
        if (PyErr_WarnEx(PyExc_RuntimeWarning, warnings[compiled.warningsShown++].c_str(), 2) != 0)
            throw nb::python_error();
    return planned;
}

nb::list Function::call(const nb::dict& inputs, const nb::dict& out) {
    Call call(*interface_, inputs, out);
    const Place place = placeOf(call);
    const LaunchOptions options = place.launchOptions();
    // Reading them has made them ready for the default stream.
    if (options.stream != nullptr || place.device.kind == Device::Kind::Sycl)
        makeReady(call.foreignOnGpu, options.stream);
    // Each stream has plans of its own, so that no plan's launches overlap.
    call.geometry.insert(call.geometry.end(), {reinterpret_cast<std::intptr_t>(options.stream),
                                               reinterpret_cast<std::intptr_t>(place.library.ptr())});

    std::list<Entry> mine;
    if (const auto found = std::ranges::find(cache_, call.geometry, &Entry::geometry); found != cache_.end())
        mine.splice(mine.begin(), cache_, found);
    else
        mine.push_back(makeEntry(call, place));
    Entry& entry = mine.front();
    allocateOutputs(call, entry);

    const auto found = std::ranges::find(entry.plans, call.addresses, &Planned::addresses);
    const bool isNew = found == entry.plans.end();
    if (isNew)
        entry.plans.push_front(makePlan(call, entry, place, options.stream));
    else
        entry.plans.splice(entry.plans.begin(), entry.plans, found);
    Planned& planned = entry.plans.front();
    for (const Setting& setting : call.settings)
        planned.plan->set(setting.symbol->name(), setting.value);
    launchAndOrder(*planned.plan, options, *entry.compiled->backend,
                   call.foreignOnGpu.size() > 0 && !place.isCapturing());
    tellAutograd(place, call.written);

    if (planned.memory.is_valid() && !planned.captured && place.isCapturing()) {
        planned.captured = true;
        captured_.append(planned.memory);
        // Its memory is prepared only when the graph runs.
        if (isNew)
            entry.plans.pop_front();
    }
    cache_.splice(cache_.begin(), mine);
    if (isNew)
        trimCache();
    return call.results();
}

void Function::trimCache() {
    // Freeing can run Python code, so it waits until the cache is in order.
    std::list<Entry> oldEntries;
    std::list<Planned> oldPlans;
    std::size_t entries = 0, bytes = 0;
    auto entry = cache_.begin();
    for (; entry != cache_.end() && entries < mostEntries && bytes <= mostCachedBytes; ++entry, ++entries) {
        const bool mallocs = !entry->allocators.empty() && entry->compiled->device.kind == Device::Kind::Host;
        const std::size_t most = mallocs ? mostPlansWithNewHostOutputs : mostPlansPerEntry;
        std::size_t plans = 0;
        auto plan = entry->plans.begin();
        for (; plan != entry->plans.end() && plans < most && bytes <= mostCachedBytes; ++plan, ++plans)
            bytes += plan->bytes + plan->addresses.size() * sizeof(TensorView);
        oldPlans.splice(oldPlans.end(), entry->plans, plan, entry->plans.end());
    }
    oldEntries.splice(oldEntries.end(), cache_, entry, cache_.end());
}

BoundPlan Function::plan(const nb::dict& inputs, const nb::dict& out) {
    Call call(*interface_, inputs, out);
    const Place place = placeOf(call);
    void* const stream = place.launchOptions().stream;
    // For a first launch that a graph captures, when it would be too late.
    if (stream != nullptr)
        makeReady(call.foreignOnGpu, stream);
    Entry entry = makeEntry(call, place);
    allocateOutputs(call, entry);
    Planned planned = makePlan(call, entry, place, stream);
    return {program_, interface_, entry.compiled->backend, call, place, std::move(planned)};
}

int Function::compiled() const {
    int count = 0;
    for (const Compiled& compiled : compiled_)
        count += compiled.kernel.compiled();
    return count;
}

} // namespace tileroll::python
