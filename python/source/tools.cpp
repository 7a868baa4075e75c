#include "tools.hpp"
#include "call.hpp"
#include "description/description.hpp"
#include "explain/explanation.hpp"
#include "explain/page.hpp"
#include "export/export.hpp"
#include "gradients/backward.hpp"
#include "lowering/recipe.hpp"
#include "runtime/backend.hpp"
#include "tuning/tuner.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <tileroll/substitution.hpp>

namespace tileroll::python {
namespace {

/// A size or a condition as a number, a symbol's name, or an operation's name with its operands.
nb::object treeOf(const Expr& e) {
    if (const auto number = e.asInteger())
        return nb::int_(*number);
    if (const auto number = e.asFloat())
        return nb::float_(*number);
    if (e == itemCount() || e == itemIndex())
        return nb::make_tuple(e == itemCount() ? "item_count" : "item_index");
    if (const Variable* symbol = e.asVariable())
        return nb::cast(symbol->name);
    nb::list node;
    node.append(e.op() == Op::Cast ? (isFloat(e.type().element) ? "to_float" : "to_int") : std::string(nameOf(e.op())));
    for (const Expr& operand : e.operands())
        node.append(treeOf(operand));
    return nb::tuple(node);
}

nb::list buffersOf(const ir::Program& program) {
    nb::list buffers;
    for (const Buffer& buffer : program.buffers) {
        nb::list types, shape;
        for (const DataType type : buffer.types)
            types.append(std::string(nameOf(type)));
        for (const Axis& axis : buffer.shape)
            shape.append(axis.star.empty() ? treeOf(axis.size) : nb::make_tuple("star", axis.star));
        buffers.append(nb::make_tuple(buffer.name, buffer.role != Buffer::Role::Output,
                                      buffer.role != Buffer::Role::Input, buffer.perItem, types, shape,
                                      buffer.typeFrom.value_or(-1)));
    }
    return buffers;
}

/// Enough to work out the outputs' shapes from sizes that are themselves symbolic.
nb::tuple interfaceOf(const Program& program) {
    const Signature signature(program.ir());
    nb::list equations;
    nb::dict defaults;
    for (const Signature::Equation& e : signature.equations)
        equations.append(nb::make_tuple(signature.symbols[e.symbol].name(), e.place.buffer, e.place.axis,
                                        treeOf(e.coefficient), treeOf(e.rest)));
    for (const Signature::Symbol& symbol : signature.symbols)
        if (symbol.defaultValue)
            defaults[symbol.name().c_str()] = treeOf(symbol.defaultValue);
    return nb::make_tuple(buffersOf(program.ir()), equations, defaults,
                          program.ir().items ? treeOf(program.ir().items) : nb::none());
}

/// Of some sizes that are 1, those that a requirement may then fail for.
std::set<std::string> doubtfulOnes(const Program& program, const std::set<std::string>& ones) {
    std::set<std::string> doubtful;
    for (const ir::Requirement& requirement : program.ir().requirements) {
        Substitution known;
        for (const Expr& symbol : variablesOf(requirement.holds))
            if (ones.contains(symbol.asVariable()->name))
                known.emplace(symbol, 1);
        if (!substitute(requirement.holds, known).isTrue())
            for (const auto& [symbol, one] : known)
                doubtful.insert(symbol.asVariable()->name);
    }
    return doubtful;
}

std::pair<Program, Program> passesOf(const Program& program, const std::vector<std::string>& inputs) {
    gradients::Passes passes = gradients::differentiate(program.ir(), inputs, gradients::CostlyValues::Keep);
    return {Program(std::make_shared<ir::Program>(std::move(passes.forward))),
            Program(std::make_shared<ir::Program>(std::move(passes.backward)))};
}

/// A program with how to compile it.
class Job {
public:
    Job(Program program, const std::string& target, const std::string& architecture,
        const std::map<std::string, std::string>& schedule)
        : program_(std::move(program)),
          options_{backendFor(Target::named(target, architecture))->target(), program_.schedule()} {
        for (const auto& [key, value] : schedule)
            options_.schedule->set(key, value);
    }

    std::string source() const { return generate(program_.ir(), options_, Coverage::Dense).source; }
    std::string explanation() const { return explain(program_.ir(), options_, Coverage::Dense).text; }

    std::string page(const nb::dict& inputs) const {
        return pageFor(program_, options_, explanation(), [&] { return hostArguments(inputs); }).html;
    }

    std::string tuned(const nb::dict& inputs, double seconds) const {
        const auto goesOn = [](const SearchResult&, double) {
            if (PyErr_CheckSignals() != 0)
                throw nb::python_error();
            return true;
        };
        return toYaml(tune(program_, options_, hostArguments(inputs), {seconds, goesOn}).best);
    }

    /// The files' contents by name.
    std::map<std::string, std::string> exported(const std::string& name) const {
        const Exported files =
            exportKernel(program_.ir(), generate(program_.ir(), options_, Coverage::Complete), options_, name);
        return {{files.name + ".h", files.header}, {files.name + files.extension, files.source}};
    }

private:
    HostArguments hostArguments(const nb::dict& inputs) const {
        const Interface interface(program_.ir());
        const Call call(interface, inputs, nb::dict());
        HostArguments arguments{call.arguments()};
        call.update(arguments);
        return arguments;
    }

    Program program_;
    CompileOptions options_;
};

} // namespace

void defineTools(nb::module_& module) {
    module.def("interface_of", interfaceOf).def("doubtful_ones", doubtfulOnes).def("passes_of", passesOf);
    module.def("gradient_of", [](const Program& program) { return gradient(program); });
    nb::class_<Job>(module, "Job")
        .def(nb::init<Program, const std::string&, const std::string&, const std::map<std::string, std::string>&>())
        .def("source", &Job::source)
        .def("explanation", &Job::explanation)
        .def("page", &Job::page)
        .def("tuned", &Job::tuned)
        .def("exported", &Job::exported);
}
} // namespace tileroll::python
