#include "importers/binding/conversions.h"

#include "engine/platform/error.h"

namespace fuselens {
namespace {

/// A count beyond 64 bits saturates, so validation refuses it like any other count that is too large.
int64_t toCount(PyObject* object) {
    int overflow = 0;
    const int64_t count = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (count == -1 && PyErr_Occurred())
        throw PythonError();
    return overflow == 0 ? count : overflow * INT64_MAX;
}

Object scalarToPython(const Scalar& value) {
    return std::visit(
        []<typename Number>(const Number& number) {
            if constexpr (std::is_same_v<Number, std::complex<double>>)
                return Object(PyComplex_FromDoubles(number.real(), number.imag()));
            else
                return toPython(number);
        },
        value);
}

} // namespace

int64_t toInteger(PyObject* object) {
    const long long value = PyLong_AsLongLong(object);
    if (value == -1 && PyErr_Occurred())
        throw PythonError();
    return value;
}

bool toFlag(PyObject* object) {
    const int truth = PyObject_IsTrue(object);
    if (truth < 0)
        throw PythonError();
    return truth != 0;
}

std::string toBytes(PyObject* object) {
    char* bytes = nullptr;
    Py_ssize_t size = 0;
    if (PyBytes_AsStringAndSize(object, &bytes, &size) != 0)
        throw PythonError();
    return {bytes, static_cast<size_t>(size)};
}

std::string toString(PyObject* object) {
    return toBytes(Object(PyUnicode_AsEncodedString(object, "utf-8", "backslashreplace")).get());
}

std::optional<Scalar> asScalar(PyObject* object) {
    if (PyBool_Check(object))
        return Scalar{object == Py_True};
    if (PyLong_Check(object)) {
        int overflow = 0;
        const int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
        if (overflow == 0)
            return Scalar{value};
        // A seed may be any unsigned 64-bit number, and only its bits matter.
        const unsigned long long bits = PyLong_AsUnsignedLongLong(object);
        if (PyErr_Occurred()) {
            PyErr_Clear();
            throw Error(ErrorKind::BadInput, "an integer does not fit in 64 bits");
        }
        return Scalar{static_cast<int64_t>(bits)};
    }
    if (PyFloat_Check(object))
        return Scalar{PyFloat_AsDouble(object)};
    if (PyComplex_Check(object))
        return Scalar{std::complex<double>(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object))};
    return std::nullopt;
}

Scalar toScalar(PyObject* object) {
    if (const std::optional<Scalar> value = asScalar(object))
        return *value;
    PyErr_Format(PyExc_TypeError, "expected a number, got %R", object);
    throw PythonError();
}

DType toDType(PyObject* object) {
    const std::string name = toString(object);
    if (const std::optional<DType> type = dtypeNamed(name))
        return *type;
    throw Error(ErrorKind::BadInput, "DataType." + name + " is not supported");
}

Argument toArgument(PyObject* object) {
    if (object == Py_None)
        return {};
    if (PyTuple_Check(object))
        return {ValueRef{static_cast<int>(toInteger(unpack(object, 1)[0].get()))}};
    if (PyList_Check(object))
        return {toVector(object, toArgument)};
    if (PyUnicode_Check(object))
        return {toDType(object)};
    return {toScalar(object)};
}

StorageRecipe toStorageRecipe(PyObject* object) {
    const std::vector<Object> fields = unpack(object, 7);
    return {.fill = static_cast<StorageRecipe::Fill>(toInteger(fields[0].get())),
            .type = toDType(fields[1].get()),
            .count = toCount(fields[2].get()),
            .first = toScalar(fields[3].get()),
            .second = toScalar(fields[4].get()),
            .bytes = toBytes(fields[5].get()),
            .casts = toVector(fields[6].get(), toDType)};
}

InputRecipe toInputRecipe(PyObject* object) {
    const std::vector<Object> fields = unpack(object, 6);
    return {.scalar = asScalar(fields[0].get()),
            .type = toDType(fields[1].get()),
            .storage = static_cast<int>(toInteger(fields[2].get())),
            .sizes = toVector(fields[3].get(), toCount),
            .strides = toVector(fields[4].get(), toCount),
            .offset = toCount(fields[5].get())};
}

std::vector<Object> unpack(PyObject* sequence, size_t count) {
    std::vector<Object> items = toVector(sequence, Object::borrowed);
    ensure(items.size() == count, "a tuple from the Python package has the fields that the binding reads");
    return items;
}

Object toPython(double value) {
    return Object(PyFloat_FromDouble(value));
}

Object toPython(std::string_view text) {
    return Object(PyUnicode_DecodeUTF8(text.empty() ? "" : text.data(), std::ssize(text), "replace"));
}

Object toPython(DType type) {
    return toPython(nameOf(type));
}

Object toPython(const Shape& sizes) {
    return Object(PyList_AsTuple(makeList(sizes, toPython<int64_t>).get()));
}

Object argumentToPython(const Argument& argument) {
    if (const auto* scalar = std::get_if<Scalar>(&argument.value))
        return scalarToPython(*scalar);
    if (const auto* reference = std::get_if<ValueRef>(&argument.value))
        return makeTuple({toPython(reference->id)});
    if (const auto* type = std::get_if<DType>(&argument.value))
        return toPython(*type);
    if (const auto* items = std::get_if<std::vector<Argument>>(&argument.value))
        return makeList(*items, argumentToPython);
    return Object::none();
}

} // namespace fuselens
