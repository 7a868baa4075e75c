#include "codegen/printer.hpp"

#include "analysis/queries.hpp"
#include "analysis/scopes.hpp"
#include "codegen/expression_printer.hpp"
#include "codegen/names.hpp"
#include "codegen/register_use.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_set>
#include <utility>

namespace tileroll {
namespace {

class Printer {
public:
    /// With no `functions`, their bodies stay in place.
    Printer(const KernelGraph& graph, Functions* functions)
        : graph_(graph), functions_(functions), registers_(graph),
          walker_(graph.coordinates, [this](DimensionId id) { return named_.contains(id); }) {
        for (const OperationId id : graph.control.descendants()) {
            for (const Expr& e : expressionsOf(graph.control[id]))
                walk(e, [&](const Expr& node) { return used_.insert(node).second; });
            if (graph.control.find<op::Store>(id) || graph.control.find<op::Copy>(id) ||
                graph.control.find<op::Atomic>(id))
                written_.insert(placeOf(graph.control[id])->storage);
        }
    }

    std::string kernel() {
        const std::string entry = entryName(graph_.name);
        printArguments(entry);
        const Expr workgroup = graph_.coordinates.variable(graph_.workgroup);
        if (graph_.machine.hasWorkitems) {
            open("{}KERNEL({}) {}(PARAMETER({}_Arguments) arguments)", graph_.shrink > 0 ? "LARGE_" : "",
                 graph_.workgroupSize, entry, entry);
            if (graph_.sharedBytes > 0)
                line("{}SHARED(u8, shared_memory, {});", graph_.dynamicSharedBytes() > 0 ? "DYNAMIC_" : "",
                     graph_.sharedBytes);
            defineIfUsed(workgroup, "workgroup()");
            defineIfUsed(graph_.workgroups, "workgroups()");
            defineIfUsed(graph_.coordinates.variable(graph_.workitem), "workitem()");
        } else {
            const std::string number = claim(workgroup);
            open("extern \"C\" void {}(const {}_Arguments* given, i64 {}, i64 {})", entry, entry, number,
                 claim(graph_.workgroups));
            names_.claim("given");
            // A copy stays in registers whatever is stored, but the compiler is slow to place hundreds of values.
            line("const {}_Arguments{} arguments = *given;", entry, hasManyPaths(graph_) ? "&" : "");
        }
        printBody(ControlGraph::root());
        close();
        if (graph_.machine.hasWorkitems)
            line("EXPORT_KERNEL({0}, {0}_Arguments, {1}, {2})", entry, graph_.workgroupSize, graph_.sharedBytes);
        return text_;
    }

    std::string loopNest() {
        open("kernel {}", entryName(graph_.name));
        printBody(ControlGraph::root());
        close();
        return text_;
    }

private:
    template <class... Arguments>
    void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
        text_ += std::string(std::size_t{4} * depth_, ' ') +
                 fmt::format(format, std::forward<Arguments>(arguments)...) + '\n';
    }

    template <class... Arguments>
    void open(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
        line("{} {{", fmt::format(format, std::forward<Arguments>(arguments)...));
        ++depth_;
    }

    void close() {
        --depth_;
        line("}}");
    }

    void printArguments(const std::string& entry) {
        Names fields;
        open("struct {}_Arguments", entry);
        for (std::size_t i = 0; i < graph_.parameters.size(); ++i) {
            const Parameter& parameter = graph_.parameters[i];
            const std::string field = fields.claim(parameter.name);
            const std::string type = typeName(parameter.value.type());
            const bool explains = !parameter.value.asVariable();
            std::string& declared = parameterTypes_[graph_.parameterVariables[i]];
            declared = parameter.kind == Parameter::Kind::Value ? type : "const " + type + "*";
            line("{} {};{}", declared, field, explains ? " // " + asComment(toString(parameter.value)) : "");
            print_.spell(graph_.parameterVariables[i], "arguments." + field);
        }
        --depth_;
        line("}};\n");
    }

    std::string claim(const Expr& variable, bool narrow = false) {
        std::string name = names_.claim(variable.asVariable()->name);
        print_.spell(variable, name, narrow);
        return name;
    }

    std::string claim(StorageId id) {
        const Storage& storage = graph_[id];
        return storageNames_[id] = names_.claim(storage.name + (storage.kind == Storage::Kind::Global ? "_data" : ""));
    }

    std::string pointee(StorageId id) const {
        return (written_.contains(id) ? "" : "const ") + typeName(graph_[id].type);
    }

    /// On the CPU a 32-bit index is no cheaper, and must be widened for every address.
    bool isNarrow(const Expr& index) const { return graph_.machine.prefersNarrowIndices && fitsIn32Bits(index); }

    void define(const Expr& variable, const std::string& value) {
        const bool narrow = isNarrow(variable);
        line("const {} {} = {};", narrow ? "i32" : typeName(variable.type()), claim(variable, narrow), value);
    }

    void defineIfUsed(const Expr& variable, const std::string& value) {
        if (used_.contains(variable))
            define(variable, value);
    }

    Expr resolved(const Expr& e) { return graph_.has(Property::Resolved) ? e : walker_.resolve(e); }
    std::string text(const Expr& e) { return print_(resolved(e)); }

    /// With the offset and guard that ResolveIndices will give it.
    op::Place resolved(op::Place place) {
        if (graph_.has(Property::Resolved))
            return place;
        place.guard = resolved(place.guard);
        for (const Mapper::Tie& tie : graph_.mapper.ties(current_)) {
            place.guard = place.guard & walker_.guard(tie.dimension);
            if (tie.role == Mapper::Role::Address)
                place.offset = walker_.index(tie.dimension);
        }
        return place;
    }

    std::string pointer(const op::Place& place) const {
        const std::string& name = storageNames_.at(place.storage);
        // In brackets, so that no pointer is formed from a part of the offset.
        const bool isSum = place.offset.op() == Op::Add;
        return place.offset == Expr(0)
                   ? name
                   : fmt::format(fmt::runtime(isSum ? "{} + ({})" : "{} + {}"), name, print_.term(place.offset));
    }

    /// The variable or array element that holds the place; empty if it must go through a pointer.
    std::string registerAt(const op::Place& place, int accessLanes) const {
        const Storage& storage = graph_[place.storage];
        const int lanes = registers_.lanesOf(place.storage);
        if (storage.kind != Storage::Kind::Register || (lanes == 1 && accessLanes > 1))
            return "";
        std::string element = storageNames_.at(place.storage);
        if (storage.size > lanes)
            element += fmt::format("[{}]", print_(floorDiv(place.offset, lanes)));
        return lanes == accessLanes ? element
                                    : fmt::format("extract<{}>({})", *place.offset.asInteger() % lanes, element);
    }

    std::string laneRange(const op::Place& place) const {
        return place.endLane ? fmt::format(", {}, {}", print_(place.firstLane), print_(place.endLane)) : "";
    }

    void defineGuarded(const Expr& result, const Expr& guard, const std::string& value) {
        define(result, guard.isTrue()
                           ? value
                           : fmt::format("{} ? {} : {}{{}}", print_.condition(guard), value, typeName(result.type())));
    }

    void guarded(const Expr& guard, const std::string& statement) {
        line("{}{};", guard.isTrue() ? "" : fmt::format("if ({}) ", print_(guard)), statement);
    }

    void printBody(OperationId parent) {
        Expr lastCondition;
        for (const OperationId id : graph_.control.body(parent)) {
            current_ = id;
            const auto* conditional = graph_.control.find<op::Conditional>(id);
            const bool isElse = conditional && lastCondition && conditional->condition == logicalNot(lastCondition);
            lastCondition = conditional && !isElse ? conditional->condition : Expr();
            if (isElse) {
                text_.back() = ' ';
                text_ += "else {\n";
                ++depth_;
                printNested(id);
            } else {
                std::visit([&](const auto& operation) { print(operation); }, graph_.control[id]);
            }
        }
    }

    void printNested(OperationId id) {
        if (const auto path = std::ranges::find(graph_.paths, id, &Path::root); path != graph_.paths.end())
            line("// The {} path of {}", path->name, toIdentifier(graph_.sections[path->section].name));
        names_.enterScope();
        printBody(id);
        names_.leaveScope();
        close();
    }

    void print(const op::Kernel& /*kernel*/) {}
    void print(const op::Barrier& /*barrier*/) { line("barrier();"); }
    void print(const op::Fence& fence) { line("{}();", fence.onlyWaits ? "await_stores" : "fence"); }
    void print(const op::Leave& leave) { guarded(resolved(leave.condition), "break"); }

    void print(const op::ForLoop& loop) {
        const OperationId id = current_;
        constexpr std::array<std::string_view, 4> remarks{"", "parallel", "unrolled", "vectorised"};
        if (!loop.pragma.empty())
            line("#pragma {}", loop.pragma);
        else if (loop.kind != op::ForLoop::Kind::Serial)
            line("// {}", remarks[std::size_t(loop.kind)]);
        names_.enterScope();
        if (loop.end) {
            const bool narrow = isNarrow(loop.variable + loop.step);
            const std::string counter =
                names_.claim(graph_.mapper.find(id, Mapper::Role::Until) && graph_.has(Property::Resolved)
                                 ? loop.variable.asVariable()->name
                                 : loop.name);
            print_.spell(loop.variable, counter, narrow);
            open("for ({} {} = {}; {} < {}; {})", narrow ? "i32" : "i64", counter, text(loop.begin), counter,
                 print_.term(resolved(loop.end)),
                 loop.step == Expr(1) ? "++" + counter : counter + " += " + text(loop.step));
        } else {
            open("for (;;)");
        }
        printNested(id);
        names_.leaveScope();
    }

    void print(const op::Conditional& conditional) {
        const OperationId id = current_;
        if (conditional.condition.isTrue())
            return printBody(id);
        const std::string condition = text(conditional.condition);
        open("if ({})", conditional.likely ? "likely(" + condition + ")" : condition);
        printNested(id);
    }

    void print(const op::Function& function) {
        const OperationId id = current_;
        if (!functions_)
            return printBody(id);
        const OuterUses uses(graph_, id);
        std::vector<std::string> given;
        for (const StorageId storage : uses.storages)
            given.push_back(storageNames_.at(storage));
        for (const Expr& variable : uses.variables)
            given.push_back(print_(variable));

        auto outside =
            std::make_tuple(std::exchange(names_, {}), std::exchange(print_, {}), std::exchange(storageNames_, {}),
                            std::exchange(text_, {}), std::exchange(depth_, 0));
        std::vector<std::string> taken;
        for (const StorageId storage : uses.storages)
            taken.push_back(fmt::format("{}* {}", pointee(storage), claim(storage)));
        for (const Expr& variable : uses.variables) {
            const auto known = parameterTypes_.find(variable);
            taken.push_back((known != parameterTypes_.end() ? known->second : typeName(variable.type())) + " " +
                            claim(variable));
        }
        open("({})", fmt::join(taken, ", "));
        printBody(id);
        close();
        const std::string& name = functions_->add(function.name, text_);
        std::tie(names_, print_, storageNames_, text_, depth_) = std::move(outside);
        line("{}({});", name, fmt::join(given, ", "));
    }

    void print(const op::Declare& declare) {
        const Storage& storage = graph_[declare.storage];
        const std::string name = claim(declare.storage);
        const std::string type = typeName(storage.type);
        const int lanes = registers_.lanesOf(declare.storage);
        if (storage.kind == Storage::Kind::Global)
            line("{0}* const {1} = global_pointer<{0}>({2});", pointee(declare.storage), name, text(declare.base));
        else if (storage.kind == Storage::Kind::Register)
            line("{} {}{};", typeName({storage.type, lanes}), name,
                 storage.size > lanes ? fmt::format("[{}]", storage.size / lanes) : "");
        else if (declare.base)
            line("{0}* const {1} = reinterpret_cast<{0}*>(shared_memory + {2});", type, name, text(declare.base));
        else
            line("SHARED({}, {}, {});", type, name, storage.size);
    }

    void print(const op::Assign& assign) {
        if (assign.value)
            return define(assign.result, text(assign.value));
        const DimensionId dimension = *graph_.mapper.find(current_, Mapper::Role::Defines);
        named_.insert(dimension);
        define(assign.result, print_(walker_.definition(dimension)));
    }

    void print(const op::Load& load) {
        const op::Place place = resolved(load.place);
        const int lanes = load.result.type().lanes;
        std::string value = registerAt(place, lanes);
        if (value.empty()) {
            const std::string function = load.coherent ? "load_coherent"
                                         : lanes > 1   ? fmt::format("load<{}>", lanes)
                                                       : "load";
            value = fmt::format("{}({}{})", function, pointer(place), laneRange(place));
        }
        if (graph_[place.storage].kind == Storage::Kind::Register && place.guard.isTrue() &&
            registers_.staysUnchanged(load))
            return print_.spell(load.result, value);
        defineGuarded(load.result, place.guard, value);
    }

    void print(const op::Store& store) {
        const op::Place place = resolved(store.place);
        if (const std::string target = registerAt(place, store.value.type().lanes); !target.empty())
            return guarded(place.guard, fmt::format("{} = {}", target, text(store.value)));
        const bool mayStream = !store.streaming.isFalse();
        const char* function = !mayStream ? "store" : place.endLane ? "store_or_stream_lines" : "store_or_stream";
        guarded(place.guard, fmt::format("{}({}, {}{}{})", function, pointer(place), text(store.value),
                                         laneRange(place), mayStream ? ", " + text(store.streaming) : ""));
    }

    void print(const op::Copy& copy) {
        guarded(copy.place.guard, fmt::format("copy_async({}, {}, {})", pointer(copy.place), pointer(copy.source),
                                              print_(copy.source.guard)));
    }

    void print(const op::AwaitCopies& /*await*/) { line("await_copies();"); }

    void print(const op::Prefetch& prefetch) {
        const op::Place place = resolved(prefetch.place);
        guarded(place.guard, fmt::format("prefetch({})", pointer(place)));
    }

    void print(const op::Atomic& atomic) {
        const op::Place place = resolved(atomic.place);
        const std::string call = fmt::format("atomic_add({}, {})", pointer(place), text(atomic.value));
        atomic.result ? defineGuarded(atomic.result, place.guard, call) : guarded(place.guard, call);
    }

    // Transforms replace these five, so they appear only in loop nests that are shown.
    void print(const op::Dot& dot) {
        const auto start = [&](const op::TileView& tile) { return pointer({tile.storage, resolved(tile.origin)}); };
        line("dot({}, {}, {}, {}, {}, {});", start(dot.sums), start(dot.left), start(dot.right), text(dot.rows),
             text(dot.columns), text(dot.depth));
    }

    void print(const op::Update& update) {
        const op::Place place = resolved(update.place);
        guarded(place.guard,
                fmt::format("update_{}({}, {})", ruleOf(update.kind).name, pointer(place), text(update.value)));
    }

    void print(const op::Scan& scan) { printStep(scan.results, scan.kind, scan.terms); }
    void print(const op::SortKey& sort) { line("sort_by({});", text(sort.key)); }
    void print(const op::SortedPlace& place) { define(place.result, "next_in_order()"); }

    void print(const op::Shuffle& shuffle) {
        define(shuffle.result, fmt::format("shuffle_xor({}, {})", text(shuffle.value), text(shuffle.mask)));
    }

    void print(const op::Fold& fold) { printStep(fold.results, fold.kind, fold.terms); }

    void printStep(const FoldState& results, ReduceKind kind, const std::vector<Expr>& given) {
        std::vector<std::string> state;
        std::vector<std::string> terms;
        for (const Expr& part : results)
            state.push_back(part.asVariable()->name);
        for (const Expr& term : given)
            terms.push_back(text(term));
        line("{} {}= {};", fmt::join(state, ", "), kind == ReduceKind::Sum ? "+" : ruleOf(kind).name,
             fmt::join(terms, ", "));
    }

    void print(const op::Search& search) {
        const std::string found = fmt::format("find_segment({}, {}, {}, {})", text(search.starts), text(search.count),
                                              text(search.position), text(search.hint));
        define(search.result, graph_.machine.hasWorkitems ? "uniform(" + found + ")" : found);
    }

    const KernelGraph& graph_;
    Functions* functions_;
    RegisterUse registers_;
    std::set<DimensionId> named_;
    IndexWalker walker_;
    std::unordered_set<Expr> used_;
    std::unordered_map<Expr, std::string> parameterTypes_;
    std::set<StorageId> written_;
    std::map<StorageId, std::string> storageNames_;
    Names names_;
    ExpressionPrinter print_;
    OperationId current_{};
    std::string text_;
    int depth_ = 0;
};

} // namespace

std::string printKernel(const KernelGraph& graph, Functions& functions) {
    return Printer(graph, &functions).kernel();
}

std::string printLoopNest(const KernelGraph& graph) {
    return Printer(graph, nullptr).loopNest();
}

std::string entryName(std::string_view kernelName) {
    return toIdentifier(kernelName) + "_kernel";
}

} // namespace tileroll
