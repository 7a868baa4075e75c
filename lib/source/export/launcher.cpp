#include "export/launcher.hpp"

#include "export/c_text.hpp"
#include "export/step_printer.hpp"
#include "program/rewrite.hpp"
#include "runtime/plan_formulas.hpp"
#include "support/check.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tileroll {
namespace {

constexpr std::string_view launcherText = R"(namespace {name}_launcher {{

using namespace tileroll::portable;
using Arguments = {name}_arguments;

const void* entryOf(int launch);

/// The tensors and sizes of one call.
struct Binding {{
    const Arguments& arguments;
    Call call;
    /// Those that the shapes give, for each item or for all.
    std::vector<std::vector<i64>> sizes;
    static constexpr i64 item = 0;

    explicit Binding(const Arguments& given)
        : arguments(given),
          call({items},
               {{{buffers}}},
               {{{stars}}}),
          sizes({symbolCount}) {{
{bindInputs}    }}

    void describeOutputs([[maybe_unused]] Arguments& outputs) {{
{describeOutputs}    }}

    void bindOutputs() {{
{bindOutputs}        call.arrange();
    }}

    void layOut(Plan& plan) {{
{layOut}    }}
}};

struct Launcher {{
    /// Only its scalars are read after planning.
    Arguments arguments;
    Plan plan;
    static constexpr i64 item = 0;
{values}
    Launcher(const Arguments& given, Binding& binding, void* stream)
        : arguments(given), plan(std::vector<Plan::Launch>{{{launches}}}, stream) {{
        [[maybe_unused]] const Call& call = binding.call;
        [[maybe_unused]] const auto& sizes = binding.sizes;
        binding.layOut(plan);
        plan.allocate(stream);
{evaluate}        plan.fill(stream);
    }}

    void setArguments([[maybe_unused]] i64 firstTile) {{
{setArguments}    }}
}};

}} // namespace {name}_launcher

struct {name}_plan : {name}_launcher::Launcher {{
    using Launcher::Launcher;
}};

{name}_arguments {name}_defaults(void) {{
    {name}_arguments arguments{{}};
{defaults}    return arguments;
}}

int {name}_describe_outputs({name}_arguments* arguments) {{
    using namespace {name}_launcher;
    return statusOf([&] {{ Binding(*arguments).describeOutputs(*arguments); }});
}}

int {name}_create(const {name}_arguments* arguments, void* stream, {name}_plan** plan) {{
    using namespace {name}_launcher;
    *plan = nullptr;
    return statusOf([&] {{
        Binding binding(*arguments);
        binding.bindOutputs();
        *plan = new {name}_plan(*arguments, binding, stream);
    }});
}}

{setters}int {name}_launch({name}_plan* plan, void* stream) {{
    return {name}_launcher::statusOf([&] {{ plan->plan.launch(stream, [&](int64_t first) {{ plan->setArguments(first); }}); }});
}}

void {name}_destroy({name}_plan* plan) {{
    delete plan;
}}

int {name}_run(const {name}_arguments* arguments, void* stream) {{
    {name}_plan* plan = nullptr;
    int status = {name}_create(arguments, stream, &plan);
    if (status == TILEROLL_SUCCESS)
        status = {name}_launch(plan, stream);
    {name}_destroy(plan);
    return status;
}}

const char* {name}_error(void) {{
    return {name}_launcher::lastError().c_str();
}}
)";

std::string indented(std::string_view lines, int levels) {
    std::string text;
    for (std::size_t end = 0; !lines.empty(); lines.remove_prefix(end)) {
        end = std::min(lines.find('\n'), lines.size() - 1) + 1;
        text.append(4 * static_cast<std::size_t>(levels), ' ').append(lines.substr(0, end));
    }
    return text;
}

class LauncherPrinter {
public:
    LauncherPrinter(const Interface& interface, const Recipe& recipe)
        : interface_(interface), signature_(interface.signature), program_(signature_.program), recipe_(recipe),
          formulas_(recipe, false), values_(formulas_.values, reader(), StepPrinter::Members) {}

    std::string print(const std::vector<portable::Grid>& grids) const {
        return fmt::format(
            fmt::runtime(launcherText), fmt::arg("name", interface_.name),
            fmt::arg("items", interface_.hasLists ? "given.items" : "1"), fmt::arg("buffers", buffers()),
            fmt::arg("stars", stars()), fmt::arg("symbolCount", signature_.symbols.size()),
            fmt::arg("bindInputs", indented(takeInputs() + solveSizes() + checkInputs(), 2)),
            fmt::arg("describeOutputs", indented(describeOutputs(), 2)),
            fmt::arg("bindOutputs", indented(take(signature_.outputs) + checkShapes(signature_.outputShapes), 2)),
            fmt::arg("layOut", indented(layOut(), 2)), fmt::arg("values", indented(values_.members(), 1)),
            fmt::arg("launches", launches(grids)), fmt::arg("evaluate", indented(evaluate(), 2)),
            fmt::arg("setArguments", indented(setArguments(), 2)), fmt::arg("defaults", indented(defaults(), 1)),
            fmt::arg("setters", setters()));
    }

private:
    std::size_t starOf(const std::function<bool(const Signature::Star&)>& matches) const {
        const auto& all = signature_.stars;
        return static_cast<std::size_t>(std::find_if(all.begin(), all.end(), matches) - all.begin());
    }

    std::string symbol(std::size_t id) const {
        const bool perItem = signature_.symbols[id].variable.perItem();
        if (const std::string& field = interface_.symbolFields[id]; !field.empty())
            return "arguments." + field + (perItem ? "[item]" : "");
        if (const std::size_t star = starOf([&](const auto& s) { return s.symbol == id; });
            star < signature_.stars.size())
            return fmt::format("call.starProduct({}, item)", star);
        return fmt::format("sizes[{}][{}]", id, perItem ? "item" : "0");
    }

    StepPrinter::Reader reader() const {
        return [this](const Variable& v) -> std::string {
            switch (v.origin) {
            case Origin::StarSize:
                return fmt::format("call.starSize({}, {}, item)",
                                   starOf([&](const auto& s) { return s.name == v.name; }), v.axis);
            case Origin::ItemIndex: return "item";
            case Origin::ItemCount: return "call.items";
            case Origin::Address: return v.id < 0 ? "plan.memory()" : fmt::format("call.address({}, item)", v.id);
            case Origin::Stride: return fmt::format("call.stride({}, {}, item)", v.id, v.axis);
            case Origin::Dense: return fmt::format("call.dense({}, item)", v.id);
            case Origin::TypeOf: return fmt::format("call.type({}, item)", v.id);
            case Origin::Workgroups: return "plan.workgroups";
            case Origin::FirstTile: return "firstTile";
            default: return symbol(signature_.findSymbol(v.name).value());
            }
        };
    }

    /// An evaluator's steps, in a scope of their own.
    std::string block(const Evaluator& evaluator, const StepPrinter::Taker& taker) const {
        const std::string body = StepPrinter(evaluator, reader(), StepPrinter::Locals).statements(taker);
        return body.empty() ? "" : "{\n" + indented(body, 1) + "}\n";
    }

    std::string buffers() const {
        std::vector<std::string> entries;
        for (std::size_t id = 0; id < program_.buffers.size(); ++id) {
            const Buffer& buffer = program_.buffers[id];
            std::vector<std::string> types;
            for (const DataType type : buffer.types)
                types.push_back(fmt::format("{{{}, {}}}", static_cast<int>(type), sizeOf(type)));
            entries.push_back(fmt::format("{{{}, {}, {}, {}, {{{}}}, {}, {{{}}}}}", literalOf(buffer.name),
                                          literalOf(signature_.declaration(id)), buffer.perItem,
                                          buffer.role != Buffer::Role::Input, fmt::join(types, ", "),
                                          buffer.typeFrom.value_or(-1), fmt::join(signature_.starAt[id], ", ")));
        }
        return fmt::to_string(fmt::join(entries, ",\n                "));
    }

    std::string stars() const {
        std::vector<std::string> entries;
        for (const Signature::Star& star : signature_.stars) {
            std::vector<std::string> places;
            for (const Signature::Place& place : star.places)
                places.push_back(fmt::format("{{{}, {}}}", place.buffer, place.axis));
            entries.push_back(fmt::format("{{{}, {}, {{{}}}}}", star.perItem, star.ordered, fmt::join(places, ", ")));
        }
        return fmt::to_string(fmt::join(entries, ", "));
    }

    std::string tensorsOf(std::string_view object, std::size_t buffer) const {
        return fmt::format("{}{}.{}", program_.buffers[buffer].perItem ? "" : "&", object,
                           interface_.tensorFields[buffer]);
    }

    std::string take(const std::vector<std::size_t>& ids) const {
        std::string text;
        for (const std::size_t id : ids)
            text += fmt::format("call.take({}, {});\n", id, tensorsOf("arguments", id));
        return text;
    }

    std::string takeInputs() const {
        std::string text = take(signature_.inputs);
        for (std::size_t id = 0; id < signature_.symbols.size(); ++id) {
            const Signature::Symbol& given = signature_.symbols[id];
            const std::string& field = interface_.symbolFields[id];
            if (field.empty())
                continue;
            if (given.variable.perItem())
                text += fmt::format("require(arguments.{} || call.items == 0, {});\n", field,
                                    literalOf("the list '" + given.name() + "' is missing"));
            if (const auto lowest = rangeOf(given.variable).lowest)
                text += fmt::format(
                    "{}require({} >= {}, {});\n",
                    given.variable.perItem() ? "for (i64 item = 0; item < call.items; ++item)\n    " : "", symbol(id),
                    *lowest, literalOf(fmt::format("'{}' must be at least {}", given.name(), *lowest)));
        }
        return text;
    }

    std::string solveSizes() const {
        std::string text;
        for (const auto& [id, equations] : interface_.solutions) {
            text += fmt::format("sizes[{}].assign({}, -1);\n", id,
                                signature_.symbols[id].variable.perItem() ? "call.items" : "1");
            for (const Signature::Equation* equation : equations)
                text += block(equation->parts, [&](std::size_t part, const std::string& value) {
                    return part == 0
                               ? fmt::format("const i64 coefficient = {};", value)
                               : fmt::format("call.solve({}, {}, {}, item, coefficient, {});", symbol(equation->symbol),
                                             equation->place.buffer, equation->place.axis, value);
                });
            text += fmt::format("std::replace(sizes[{0}].begin(), sizes[{0}].end(), -1, 0);\n", id);
        }
        return text;
    }

    std::string checkShapes(const Signature::Shapes& shapes) const {
        return block(shapes.sizes, [&](std::size_t result, const std::string& value) {
            return fmt::format("call.expect({}, {}, item, {});", shapes.places[result].buffer,
                               shapes.places[result].axis, value);
        });
    }

    std::string checkInputs() const {
        const std::string items = block(signature_.items, [](std::size_t, const std::string& value) {
            return fmt::format("require(call.items == {}, \"`items` is not what the shapes give\");", value);
        });
        const std::string requirements = block(signature_.requirements, [&](std::size_t id, const std::string& value) {
            const ir::Requirement& requirement = program_.requirements[id];
            return fmt::format("require({}, {}{});", value, literalOf(describe(requirement)),
                               requirement.holds.perItem() ? ", item" : "");
        });
        return items + checkShapes(signature_.inputShapes) + requirements;
    }

    std::string describeOutputs() const {
        std::string text;
        for (const std::size_t id : signature_.outputs)
            text += fmt::format("call.describe({}, {});\n", id, tensorsOf("outputs", id));
        return text + block(signature_.outputShapes.sizes, [&](std::size_t result, const std::string& value) {
                   const auto [id, axis] = signature_.outputShapes.places[result];
                   return fmt::format("outputs.{}{}.shape[call.axisOf({}, {}, item)] = {};",
                                      interface_.tensorFields[id], program_.buffers[id].perItem ? "[item]" : "", id,
                                      axis, value);
               });
    }

    std::string layOut() const {
        return block(formulas_.layout, [](std::size_t, const std::string& value) {
            return fmt::format("plan.layout.push_back({});", value);
        });
    }

    std::string launches(const std::vector<portable::Grid>& grids) const {
        std::vector<std::string> entries;
        for (std::size_t i = 0; const portable::Grid& grid : grids) {
            entries.push_back(fmt::format(
                "Plan::Launch{{entryOf({}), Grid{{{}, {}, {}, {}, {}, {}, {}}}, std::vector<i64>({})}}", i,
                grid.workgroupSize, grid.persistent, grid.oversubscription, grid.keepsToLimit, grid.onThreads,
                grid.asked, grid.sharedBytes, (formulas_.launches[i].argumentBytes + 7) / 8));
            ++i;
        }
        return fmt::to_string(fmt::join(entries, ",\n                                  "));
    }

    std::string evaluate() const {
        const auto fillTable = [&](std::size_t result, const std::string& value) -> std::string {
            if (result >= formulas_.tables.size())
                return "";
            const PlanFormulas::Slot& table = formulas_.tables[result];
            return fmt::format("put<{}>(plan.tables.data(), plan.layout[{}], {}, item);", cTypeOf(table.type),
                               table.offset, value);
        };
        std::string text = values_.statements(fillTable);
        for (std::size_t i = 0; i < formulas_.launches.size(); ++i)
            text +=
                fmt::format("plan.launches[{0}].tiles = {1};\nplan.launches[{0}].work = {2};\n", i,
                            values_.valueOf(formulas_.launches[i].tiles), values_.valueOf(formulas_.launches[i].work));
        return text;
    }

    std::string setArguments() const {
        std::string text = values_.launchSteps();
        for (std::size_t i = 0; i < formulas_.launches.size(); ++i)
            for (std::size_t field = 0; field < formulas_.launches[i].fields.size(); ++field) {
                const PlanFormulas::Slot& slot = formulas_.launches[i].fields[field];
                text +=
                    fmt::format("put<{}>(plan.launches[{}].arguments.data(), {}, {}); // {}\n", cTypeOf(slot.type), i,
                                slot.offset, values_.valueOf(slot.result), recipe_.launches[i].parameters[field].name);
            }
        return text;
    }

    std::string defaults() const {
        std::string text;
        for (std::size_t id = 0; id < signature_.symbols.size(); ++id) {
            const Signature::Symbol& scalar = signature_.symbols[id];
            if (scalar.defaultValue && !scalar.variable.perItem())
                text +=
                    fmt::format("{} = {};\n", symbol(id), literalOf(cast(scalar.variable.type(), scalar.defaultValue)));
        }
        return text;
    }

    std::string setters() const {
        std::string text;
        for (std::size_t id = 0; id < signature_.symbols.size(); ++id)
            if (const Expr& variable = signature_.symbols[id].variable; variable.time() == Time::Launch)
                text += fmt::format(
                    "void {0}_set_{1}({0}_plan* plan, {2} value) {{\n    plan->arguments.{1} = value;\n}}\n\n",
                    interface_.name, interface_.symbolFields[id], cTypeOf(variable.type()));
        return text;
    }

    const Interface& interface_;
    const Signature& signature_;
    const ir::Program& program_;
    const Recipe& recipe_;
    const PlanFormulas formulas_;
    const StepPrinter values_;
};

} // namespace

std::string printLauncher(const Interface& interface, const Recipe& recipe, const std::vector<portable::Grid>& grids) {
    return LauncherPrinter(interface, recipe).print(grids);
}

} // namespace tileroll
