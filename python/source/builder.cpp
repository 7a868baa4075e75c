#include "builder.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <tileroll/builder.hpp>
#include <tileroll/error.hpp>

namespace tileroll::python {
namespace {

namespace nb = nanobind;
using Value = ProgramBuilder::Value;

Value valueOf(nb::handle object);

std::vector<Value> valuesOf(nb::handle sequence) {
    std::vector<Value> values;
    for (const nb::handle element : sequence)
        values.push_back(valueOf(element));
    return values;
}

Value valueOf(nb::handle object) {
    if (nb::isinstance<Value>(object))
        return nb::cast<Value>(object);
    if (object.is_none())
        return {};
    if (object.is(Py_Ellipsis))
        return Value::ellipsis();
    if (PyBool_Check(object.ptr()))
        return object.is(Py_True);
    if (PyFloat_Check(object.ptr()))
        return PyFloat_AsDouble(object.ptr());
    if (std::int64_t integer = 0; nb::try_cast(object, integer))
        return integer;
    if (PyUnicode_Check(object.ptr()))
        return nb::cast<const char*>(object);
    if (PySlice_Check(object.ptr()))
        return Value::slice(valueOf(object.attr("start")), valueOf(object.attr("stop")), valueOf(object.attr("step")));
    if (PyTuple_Check(object.ptr()))
        return Value::tuple(valuesOf(object));
    throw Error(std::string("the language has no value such as ") + nb::repr(object).c_str());
}

ProgramBuilder::Named namedValuesOf(const nb::dict& objects) {
    ProgramBuilder::Named values;
    for (const auto [name, object] : objects)
        values.emplace_back(nb::cast<std::string>(name), valueOf(object));
    return values;
}

} // namespace

void defineBuilder(nb::module_& module) {
    nb::class_<Value>(module, "Value")
        .def("index", [](const Value& x, nb::handle index) { return x[valueOf(index)]; })
        .def("with_item",
             [](const Value& x, nb::handle index, nb::handle value) { return x.with(valueOf(index), valueOf(value)); });
    nb::class_<ProgramBuilder>(module, "Builder")
        .def(nb::init<std::string, const ProgramBuilder::Texts&>())
        .def("named", [](const ProgramBuilder& builder, const std::string& name) { return builder[name]; })
        .def("call",
             [](const ProgramBuilder& builder, const std::string& function, const nb::tuple& arguments,
                const nb::dict& keywords) {
                 return builder.call(function, valuesOf(arguments), namedValuesOf(keywords));
             })
        .def("build", [](const ProgramBuilder& builder, const nb::dict& outputs) {
            return builder.build(namedValuesOf(outputs));
        });
}

} // namespace tileroll::python
