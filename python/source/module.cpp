#include "builder.hpp"
#include "function.hpp"
#include "sequence.hpp"
#include "tools.hpp"

#include <tileroll/error.hpp>

#include <nanobind/stl/string.h>

#include <cstring>

namespace tileroll::python {
namespace {

/// A message can quote bytes of a file that are not UTF-8.
template <class Exception>
nb::handle addException(nb::module_& module, const char* name, const char* documentation, nb::handle base) {
    const std::string fullName = std::string("tileroll.") + name;
    const nb::handle type = PyErr_NewExceptionWithDoc(fullName.c_str(), documentation, base.ptr(), nullptr);
    module.attr(name) = type;
    nb::register_exception_translator(
        [](const std::exception_ptr& thrown, void* type) {
            try {
                std::rethrow_exception(thrown);
            } catch (const Exception& error) {
                const auto length = static_cast<Py_ssize_t>(std::strlen(error.what()));
                const nb::object message = nb::steal(PyUnicode_DecodeUTF8(error.what(), length, "replace"));
                PyErr_SetObject(static_cast<PyObject*>(type), message.ptr());
            }
        },
        type.ptr());
    return type;
}

std::string textOf(const nb::bytes& bytes) {
    return {bytes.c_str(), bytes.size()};
}

void define(nb::module_& module) {
    nb::set_leak_warnings(false);
    module.attr("version") = TILEROLL_VERSION;
    const nb::handle error = addException<Error>(module, "Error", "Bad input. Nothing was written.", PyExc_Exception);
    addException<EnvironmentError>(module, "EnvironmentError", "The machine lacks a GPU, a library or a compiler.",
                                   error);

    nb::class_<Program>(module, "Program")
        .def_static("parse", [](const nb::bytes& text,
                                const nb::bytes& file) { return Program::parse(textOf(text), textOf(file)); })
        .def("without_schedule",
             [](const Program& program) {
                 auto plain = std::make_shared<ir::Program>(program.ir());
                 plain->schedule = {};
                 return Program(std::move(plain));
             })
        .def_prop_ro("name", &Program::name)
        .def_prop_ro("outputs", [](const Program& program) {
            nb::list names;
            for (const ir::Output& output : program.ir().outputs)
                names.append(program.ir().buffers[static_cast<std::size_t>(output.buffer)].name);
            return names;
        });

    nb::class_<BoundPlan>(module, "BoundPlan")
        .def("launch", &BoundPlan::launch)
        .def("arguments", &BoundPlan::arguments)
        .def_prop_ro("results", &BoundPlan::results)
        .def_prop_ro("launches", [](const BoundPlan& bound) { return bound.plan().launches(); })
        .def_prop_ro("tiles", [](const BoundPlan& bound) { return bound.plan().tiles(); })
        .def_prop_ro("workgroups", [](const BoundPlan& bound) { return bound.plan().workgroups(); });

    nb::class_<Function>(module, "Function")
        .def(nb::init<Program, const std::string&, const std::string&, const nb::dict&, bool>())
        .def("call", &Function::call)
        .def("plan", &Function::plan)
        .def_prop_ro("compiled", &Function::compiled)
        .def_prop_ro("plans_made", &Function::plansMade);

    defineTools(module);
    module.def("device_number", [](nb::handle tensor) {
        nb::list capsules;
        return readTensor(tensor, capsules).device.index;
    });
    defineBuilder(module);
    defineSequence(module);
}

} // namespace
} // namespace tileroll::python

NB_MODULE(_core, module) { // NOLINT
    tileroll::python::define(module);
}
