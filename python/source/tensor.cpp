#include "tensor.hpp"

#include "dlpack.hpp"

#include <tileroll/error.hpp>

#include <deque>

namespace tileroll::python {
namespace {

const dlpack::ExchangeApi* exchangeOf(nb::handle type) {
    constexpr const char* name = "dlpack_exchange_api";
    const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
    if (PyCapsule_IsValid(capsule.ptr(), name) == 0)
        return nullptr;
    const auto* api = static_cast<const dlpack::ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), name));
    while (api && api->major != dlpack::majorVersion)
        api = api->older;
    return api && api->borrow ? api : nullptr;
}

DataType typeOf(const dlpack::Tensor& tensor, nb::handle object) {
    using enum dlpack::TypeCode;
    static constexpr std::pair<dlpack::TypeCode, DataType> types[] = {
        {Float, DataType::F32},
        {Bfloat, DataType::BF16},
        {Float, DataType::F16},
        {Float, DataType::F64},
        {Int, DataType::I64},
        {Int, DataType::I32},
        {Int, DataType::I16},
        {Int, DataType::I8},
        {Unsigned, DataType::U8},
        {Bool, DataType::Bool},
        {Float8E4M3Fn, DataType::F8E4M3},
        {Float8E4M3Fnuz, DataType::F8E4M3FNUZ},
        {Float8E5M2, DataType::F8E5M2},
        {Float8E5M2Fnuz, DataType::F8E5M2FNUZ},
    };
    for (const auto& [code, type] : types)
        if (code == tensor.code && 8 * sizeOf(type) == tensor.bits && tensor.lanes == 1)
            return type;
    throw Error(std::string("has a type that descriptions lack: ") +
                nb::str(nb::getattr(object, "dtype", nb::str("unknown"))).c_str());
}

Device deviceOf(const dlpack::Tensor& tensor) {
    using enum dlpack::DeviceType;
    switch (tensor.deviceType) {
    case Cpu:
    case CudaHost:
    case RocmHost: return {};
    case Cuda:
    case CudaManaged: return {Device::Kind::Nvidia, tensor.deviceIndex};
    case Rocm: return {Device::Kind::Amd, tensor.deviceIndex};
    case OneApi: return {Device::Kind::Sycl, tensor.deviceIndex};
    }
    throw Error("is on a device other than the CPU or an AMD, NVIDIA or oneAPI GPU");
}

Tensor describe(const dlpack::Tensor& tensor, const TensorClass& tensorClass, DataType type) {
    const auto rank = static_cast<std::size_t>(tensor.rank);
    return {.tensorClass = &tensorClass,
            .data = tensor.data ? static_cast<char*>(tensor.data) + tensor.byteOffset : nullptr,
            .type = type,
            .device = deviceOf(tensor),
            .shape = {tensor.shape, rank},
            .strides = {tensor.strides, tensor.strides ? rank : 0}};
}

/// Null on failure. Only with `max_version` does NumPy export a read-only array.
nb::object callDlpack(nb::handle object) {
    static const nb::handle method = PyUnicode_InternFromString("__dlpack__");
    static const nb::handle keywords = nb::make_tuple(nb::handle(PyUnicode_InternFromString("max_version"))).release();
    static const nb::handle version = nb::make_tuple(1, 3).release();
    PyObject* const arguments[] = {object.ptr(), version.ptr()};
    nb::object capsule = nb::steal(PyObject_VectorcallMethod(method.ptr(), arguments, 1, keywords.ptr()));
    if (!capsule.is_valid() && PyErr_ExceptionMatches(PyExc_Exception) == 0)
        throw nb::python_error();
    PyErr_Clear();
    return capsule;
}

Tensor readCapsule(nb::handle object, const TensorClass& tensorClass, nb::list& capsules) {
    nb::object capsule = callDlpack(object);
    std::optional<DataType> type;
    if (!capsule.is_valid()) {
        const nb::object exported = tensorClass.library.attr("export")(object);
        capsule = exported[0];
        type = parseDataType(nb::cast<const char*>(exported[1]));
    }
    capsules.append(capsule);
    const bool versioned = PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") != 0;
    const void* const content = PyCapsule_GetPointer(capsule.ptr(), versioned ? "dltensor_versioned" : "dltensor");
    if (!content)
        throw nb::python_error();
    const auto* const header = versioned ? static_cast<const dlpack::VersionedTensor*>(content) : nullptr;
    if (header && header->major != dlpack::majorVersion)
        throw Error("comes in a version of DLPack other than 1");
    const dlpack::Tensor& tensor = header ? header->tensor : *static_cast<const dlpack::Tensor*>(content);
    Tensor result = describe(tensor, tensorClass, type ? *type : typeOf(tensor, object));
    result.readOnly = header && (header->flags & (dlpack::readOnlyFlag | dlpack::copiedFlag)) != 0;
    return result;
}

Tensor borrow(nb::handle object, const TensorClass& tensorClass) {
    dlpack::Tensor tensor{};
    if (tensorClass.exchange->borrow(object.ptr(), &tensor) != 0)
        throw nb::python_error();
    return describe(tensor, tensorClass, typeOf(tensor, object));
}

/// PyTorch exports a view whatever has become of its storage.
bool isWithinStorage(nb::handle object, const Tensor& tensor) {
    std::int64_t span = 1;
    for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
        if (tensor.shape[axis] == 0)
            return true;
        span =
            tensor.strides.empty() ? span * tensor.shape[axis] : span + (tensor.shape[axis] - 1) * tensor.strides[axis];
    }
    const TorchApi& torch = *tensor.tensorClass->torch;
    const std::int64_t width = sizeOf(tensor.type);
    std::int64_t bytes = 0, offset = 0;
    return torch.storageBytes(torch.handleOf(object), &bytes) == 0 &&
           torch.storageOffset(torch.handleOf(object), &offset) == 0 && (offset + span) * width <= bytes &&
           reinterpret_cast<std::intptr_t>(tensor.data) > offset * width;
}

/// Python's slower check is left to find the cause.
Tensor readTorch(nb::handle object, const TensorClass& tensorClass, nb::list& capsules) {
    const auto check = [&] { tensorClass.library.attr("check_memory")(object); };
    if (tensorClass.interceptsOperators)
        check();
    if (tensorClass.isNegated(object).is(Py_True))
        throw Error("is a lazily negated view, whose memory has the other sign: pass its resolve_neg()");
    Tensor tensor;
    try {
        tensor = tensorClass.exchange ? borrow(object, tensorClass) : readCapsule(object, tensorClass, capsules);
    } catch (const nb::python_error&) {
        check();
        throw;
    }
    if (isWithinStorage(object, tensor))
        return tensor;
    check();
    throw Error("has no memory for its elements");
}

} // namespace

nb::handle libraries() {
    return PyImport_AddModule("tileroll._libraries"); // The package has imported it.
}

const TensorClass* classOf(nb::handle object) {
    // Never destroyed, since the interpreter ends first.
    static auto* const known = new std::deque<TensorClass>;
    const nb::handle type = object.type();
    for (const TensorClass& tensorClass : *known)
        if (tensorClass.type.is(type))
            return &tensorClass;
    if (!nb::hasattr(type, "__dlpack__"))
        return nullptr;
    TensorClass added{nb::borrow(type), libraries().attr("library_of")(object)};
    if (nb::isinstance(added.library, libraries().attr("Torch"))) {
        added.torch.emplace(nb::cast<const char*>(added.library.attr("c_library")), object);
        added.interceptsOperators = nb::cast<bool>(added.library.attr("intercepts_operators")(type));
        added.isNegated = type.attr("is_neg");
        // This way orders no streams and has no read-only flag. PyTorch needs neither, as we launch on its stream.
        added.exchange = exchangeOf(type);
    }
    added.isNumPy = nb::isinstance(added.library, libraries().attr("NumPy"));
    return &known->emplace_back(std::move(added));
}

Tensor readTensor(nb::handle object, nb::list& capsules) try {
    const TensorClass* const tensorClass = classOf(object);
    if (!tensorClass)
        throw Error(std::string("must be a tensor, not ") + nb::inst_name(object).c_str());
    return tensorClass->isTorch() ? readTorch(object, *tensorClass, capsules)
                                  : readCapsule(object, *tensorClass, capsules);
} catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception))
        throw;
    const std::string reason = nb::str(error.value()).c_str();
    throw Error("cannot be read through DLPack: " + reason.substr(0, reason.find('\n')));
}

} // namespace tileroll::python
