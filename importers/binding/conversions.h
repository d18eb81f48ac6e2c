// Converts between Python's values and the engine's. In Python a DType is its name, a ValueRef is a tuple of one id,
// and a recipe is the tuple of its fields, as `fuselens/recipes.py` declares them.
#pragma once

#include "importers/binding/object.h"

#include "engine/report/definition.h"

#include <concepts>

namespace fuselens {

int64_t toInteger(PyObject* object);
bool toFlag(PyObject* object);
std::string toBytes(PyObject* object);
std::string toString(PyObject* object);
/// Returns nothing for an object that is not a bool, an int, a float or a complex.
std::optional<Scalar> asScalar(PyObject* object);
Scalar toScalar(PyObject* object);
DType toDType(PyObject* object);
Argument toArgument(PyObject* object);
StorageRecipe toStorageRecipe(PyObject* object);
InputRecipe toInputRecipe(PyObject* object);

/// Converts each item of an iterable.
template <typename Item>
std::vector<Item> toVector(PyObject* items, Item (*convert)(PyObject*)) {
    const Object tuple(PySequence_Tuple(items));
    std::vector<Item> result;
    const Py_ssize_t count = PyTuple_Size(tuple.get());
    result.reserve(count);
    for (Py_ssize_t i = 0; i < count; ++i)
        result.push_back(convert(PyTuple_GetItem(tuple.get(), i)));
    return result;
}

/// Returns the items of a sequence, which must have exactly `count` of them.
std::vector<Object> unpack(PyObject* sequence, size_t count);

template <std::integral Integer>
Object toPython(Integer value) {
    if constexpr (std::is_same_v<Integer, bool>)
        return Object(PyBool_FromLong(value));
    else if constexpr (std::is_unsigned_v<Integer>)
        return Object(PyLong_FromUnsignedLongLong(value));
    else
        return Object(PyLong_FromLongLong(value));
}
/// Without this, a size would be converted to a float.
inline Object toPython(Size size) {
    return toPython(size.fixed());
}
Object toPython(double value);
Object toPython(std::string_view text);
Object toPython(DType type);
Object toPython(const Shape& sizes);
Object argumentToPython(const Argument& argument);

/// Makes a Python list by converting each item.
template <typename Items, typename Convert>
Object makeList(const Items& items, Convert convert) {
    Object list(PyList_New(std::ssize(items)));
    Py_ssize_t position = 0;
    for (const auto& item : items)
        PyList_SetItem(list.get(), position++, convert(item).release());
    return list;
}

} // namespace fuselens
