#include "runtime/plan.hpp"

#include "runtime/index_check.hpp"
#include "support/check.hpp"
#include "support/nearest_name.hpp"
#include "support/target_kinds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace tileroll {

struct Plan::State {
    struct Launch {
        const Executable::Launch* kernel;
        const PlanFormulas::Launch* formulas;
        std::int64_t tiles;
        /// The most that it may use.
        std::int64_t workgroups;
        /// As words, so that it is aligned as the kernel's struct is.
        std::vector<std::int64_t> arguments;
    };

    std::shared_ptr<const Executable> executable;
    std::shared_ptr<IndexCheck> indexCheck;
    std::shared_ptr<void> memory{};
    Evaluator::Values values{};
    /// Those that have tiles.
    std::vector<Launch> launches{};
    std::vector<ByteRange> ranges{};
    /// Whether `values` holds scalars that the arguments do not have yet.
    bool stale = true;
    /// The host may read its own memory as soon as a launch returns.
    bool waits = false;
};

namespace {

template <class Stored>
void storeAs(std::byte* to, std::span<const Number> values) {
    for (const Number value : values) {
        const auto stored = static_cast<Stored>(value.bits);
        std::memcpy(std::exchange(to, to + sizeof stored), &stored, sizeof stored);
    }
}

void store(std::byte* to, DataType type, std::span<const Number> values) {
    if (type == DataType::F32) {
        for (const Number value : values)
            storeAs<std::int32_t>(std::exchange(to, to + 4), std::array{reinterpret(DataType::I32, type, value)});
        return;
    }
    check(!isNarrowFloat(type), "no parameter is a narrow float");
    switch (sizeOf(type)) {
    case 1: return storeAs<std::int8_t>(to, values);
    case 2: return storeAs<std::int16_t>(to, values);
    case 4: return storeAs<std::int32_t>(to, values);
    default: return storeAs<std::int64_t>(to, values);
    }
}

const std::byte* pointerTo(std::int64_t address) {
    return reinterpret_cast<const std::byte*>(address); // NOLINT(performance-no-int-to-ptr)
}

class Planner {
public:
    Planner(Plan::State& plan, Binding& binding, const PlanOptions& options)
        : plan_(plan), executable_(*plan.executable), formulas_(executable_.formulas), backend_(*executable_.backend),
          binding_(binding), options_(options) {}

    void run() {
        if (executable_.countsWorkgroups)
            workgroups_.bits = executable_.limit();
        layout_ = formulas_.layout.run(binding_.items(), source());
        allocate();
        evaluate();
        collectLaunches();
        if (backend_.checksBounds())
            collectRanges();
    }

private:
    std::size_t layoutResult(std::size_t result) const {
        return static_cast<std::size_t>(formulas_.layout.result(layout_, result).integer());
    }

    Evaluator::Source source() {
        return [this](const Variable& variable) {
            static constexpr Number none{};
            if (variable.origin == Origin::Workgroups)
                return Column{&workgroups_};
            if (variable.origin == Origin::FirstTile)
                return Column{&none};
            return variable.origin == Origin::Address && variable.id < 0 ? Column{&address_}
                                                                         : binding_.column(variable);
        };
    }

    void allocate() {
        const std::size_t bytes = layoutResult(PlanFormulas::TotalBytes);
        if (bytes == 0)
            return;
        // Asking costs more than a small plan does.
        constexpr std::size_t worthAsking = std::size_t{64} << 20;
        if (const std::size_t total = bytes > worthAsking ? backend_.memory().total : bytes; bytes > total)
            throw Error(fmt::format("these sizes need {} MiB for temporaries, but the device has {} MiB", bytes >> 20,
                                    total >> 20));
        plan_.memory = options_.allocate ? options_.allocate(bytes) : backend_.allocate(bytes);
        address_ = {static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(plan_.memory.get()))};
        if (!plan_.memory || address_.bits % 64 != 0)
            throw Error("the plan's allocator must return memory that is aligned to 256 bytes");
    }

    void evaluate() {
        auto* const memory = static_cast<std::byte*>(plan_.memory.get());
        const std::size_t tableBytes = layoutResult(PlanFormulas::TableBytes);
        std::vector<std::byte> staging(runsOnGpu(backend_.target()) ? tableBytes : 0);
        std::byte* const tables = staging.empty() ? memory : staging.data();
        const auto sink = [&](std::size_t result, std::size_t first, std::span<const Number> values) {
            if (result < formulas_.tables.size()) {
                const PlanFormulas::Slot& table = formulas_.tables[result];
                const auto width = static_cast<std::size_t>(sizeOf(table.type));
                store(tables + layoutResult(table.offset) + first * width, table.type, values);
            } else if (!formulas_.pieces.empty() && result >= formulas_.pieces[0].address) {
                pieces_[result].insert(pieces_[result].end(), values.begin(), values.end());
            }
        };
        plan_.values = formulas_.values.run(binding_.items(), source(), sink);
        if (!staging.empty())
            backend_.send(memory, std::move(staging), options_.stream);
        if (const std::size_t bytes = layoutResult(PlanFormulas::ZeroedBytes); bytes > 0)
            backend_.zero(memory + tableBytes, bytes, options_.stream);
    }

    void collectLaunches() {
        plan_.launches.reserve(executable_.launches.size());
        for (std::size_t i = 0; i < executable_.launches.size(); ++i) {
            const Executable::Launch& kernel = executable_.launches[i];
            const PlanFormulas::Launch& formulas = formulas_.launches[i];
            const std::int64_t tiles = formulas_.values.result(plan_.values, formulas.tiles).integer();
            const std::int64_t most = kernel.grid.planned(kernel.entry->residentWorkgroups(kernel.grid.workgroupSize));
            if (tiles > 0)
                plan_.launches.push_back({&kernel, &formulas, tiles, std::min(tiles, most),
                                          std::vector<std::int64_t>((formulas.argumentBytes + 7) / 8)});
        }
    }

    void collectRanges() {
        for (const portable::Span& span : binding_.spans())
            plan_.ranges.push_back(
                {pointerTo(span.begin), static_cast<std::size_t>(span.end - span.begin), span.written != 0});
        if (const std::size_t bytes = layoutResult(PlanFormulas::TableBytes); bytes > 0)
            plan_.ranges.push_back({pointerTo(address_.bits), bytes, false});
        for (const PlanFormulas::Piece& piece : formulas_.pieces)
            for (std::size_t item = 0; item < pieces_[piece.address].size(); ++item)
                if (const std::int64_t bytes = pieces_[piece.bytes][item].integer(); bytes > 0)
                    plan_.ranges.push_back(
                        {pointerTo(pieces_[piece.address][item].integer()), static_cast<std::size_t>(bytes), true});
    }

    Plan::State& plan_;
    const Executable& executable_;
    const PlanFormulas& formulas_;
    const Backend& backend_;
    Binding& binding_;
    const PlanOptions& options_;
    Number workgroups_{1};
    Number address_{};
    Evaluator::Values layout_;
    std::map<std::size_t, std::vector<Number>> pieces_;
};

void refreshArguments(Plan::State& plan) {
    const Evaluator& evaluator = plan.executable->formulas.values;
    evaluator.refresh(plan.values);
    for (Plan::State::Launch& launch : plan.launches)
        for (const PlanFormulas::Slot& field : launch.formulas->fields)
            store(reinterpret_cast<std::byte*>(launch.arguments.data()) + field.offset, field.type,
                  std::array{evaluator.result(plan.values, field.result)});
    plan.stale = false;
}

std::int64_t gridSize(const Plan::State::Launch& launch, const Dispatch& dispatch) {
    const auto& [entry, grid] = *launch.kernel;
    if (!grid.followsThreads())
        return launch.workgroups;
    return grid.forThreads(dispatch.threads > 0 ? dispatch.threads : entry->residentWorkgroups(1), dispatch.work,
                           launch.workgroups);
}

} // namespace

Executable::Executable(std::shared_ptr<const Signature> programSignature, std::shared_ptr<const Backend> targetBackend,
                       const Compiled& compiled, const Schedule& schedule)
    : signature(std::move(programSignature)), backend(std::move(targetBackend)),
      formulas(compiled.recipe, backend->checksBounds()),
      countsWorkgroups(formulas.layout.find(Origin::Workgroups) || formulas.values.find(Origin::Workgroups)),
      firstTileStep(formulas.values.find(Origin::FirstTile)) {
    const std::shared_ptr<Module> module = backend->load(compiled.binary);
    for (const portable::Grid& grid : gridsOf(compiled.recipe, backend->target(), schedule)) {
        const LaunchRecipe& launch = compiled.recipe.launches[launches.size()];
        launches.push_back({module->entry(launch.entry), grid});
        if (launch.dynamicSharedBytes > 0)
            launches.back().entry->reserveSharedBytes(launch.dynamicSharedBytes);
    }
    for (const Signature::Symbol& symbol : signature->symbols)
        scalarSteps.push_back(formulas.values.find(Origin::Scalar, symbol.name()));
}

std::int64_t Executable::limit() const {
    std::int64_t most = 1;
    for (const auto& [entry, grid] : launches)
        most = std::max(most, grid.limit(entry->residentWorkgroups(grid.workgroupSize)));
    return most;
}

Plan makePlan(std::shared_ptr<const Executable> executable, Binding& binding, const PlanOptions& options,
              std::shared_ptr<IndexCheck> indexCheck) {
    auto state = std::make_shared<Plan::State>(Plan::State{std::move(executable), std::move(indexCheck)});
    state->waits = binding.device().kind == Device::Kind::Host && runsOnGpu(state->executable->backend->target());
    Planner(*state, binding, options).run();
    return Plan(std::move(state));
}

void Plan::set(std::string_view name, Scalar value) {
    const Signature& signature = *state_->executable->signature;
    const auto id = signature.findSymbol(name);
    if (!id) {
        std::vector<std::string> known;
        for (const Signature::Symbol& symbol : signature.symbols)
            if (symbol.variable.time() == Time::Launch)
                known.push_back(symbol.name());
        throw Error(fmt::format("'{}' has no scalar '{}'{}", signature.program.name, name, suggestion(name, known)));
    }
    const Signature::Symbol& symbol = signature.symbols[*id];
    if (symbol.variable.time() != Time::Launch)
        throw Error(fmt::format("'{}' is a {}, so it cannot change between launches: make a new plan", name,
                                symbol.variable.perItem() ? "list" : "size"));
    const Number number = toNumber(symbol, value);
    if (state_->indexCheck)
        state_->indexCheck->set(name, value);
    if (const auto step = state_->executable->scalarSteps[*id])
        state_->stale |= std::exchange(state_->values[*step], number) != number;
}

void Plan::launch(const LaunchOptions& options) {
    State& plan = *state_;
    const Executable& executable = *plan.executable;
    if (plan.indexCheck)
        plan.indexCheck->run(options);
    for (const State::Launch& launch : plan.launches) {
        const Executable::Launch& kernel = *launch.kernel;
        Dispatch dispatch{.workgroupSize = kernel.grid.workgroupSize,
                          .arguments = std::as_bytes(std::span(launch.arguments)).first(launch.formulas->argumentBytes),
                          .stream = options.stream,
                          .threads = options.threads,
                          .work = executable.formulas.values.result(plan.values, launch.formulas->work).integer(),
                          .ranges = plan.ranges};
        for (std::int64_t first = 0; first < launch.tiles;
             first += kernel.grid.persistent ? launch.tiles : launch.workgroups) {
            if (const auto step = executable.firstTileStep)
                plan.stale |= std::exchange(plan.values[*step].bits, first) != first;
            if (plan.stale)
                refreshArguments(plan);
            dispatch.workgroups = std::min(gridSize(launch, dispatch), launch.tiles - first);
            kernel.entry->launch(dispatch);
        }
    }
    if (plan.waits)
        executable.backend->synchronize(options.stream);
}

int Plan::launches() const {
    std::int64_t grids = 0;
    for (const State::Launch& launch : state_->launches)
        grids += launch.kernel->grid.persistent ? 1 : (launch.tiles - 1) / launch.workgroups + 1;
    return static_cast<int>(std::min<std::int64_t>(grids, INT32_MAX));
}

std::int64_t Plan::tiles() const {
    std::int64_t tiles = 0;
    for (const State::Launch& launch : state_->launches)
        tiles = checkedSum(tiles, launch.tiles);
    return tiles;
}

std::int64_t Plan::workgroups() const {
    std::int64_t most = 0;
    for (const State::Launch& launch : state_->launches)
        most = std::max(most, launch.workgroups);
    return most;
}

} // namespace tileroll
