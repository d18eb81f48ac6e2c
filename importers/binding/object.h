// Owned references to Python objects, and the passage of errors between Python and C++. The GIL is held throughout.
#pragma once

#include <Python.h>

#include <exception>
#include <initializer_list>
#include <span>
#include <utility>

namespace fuselens {

/// A Python exception is set, and is on its way to the interpreter.
struct PythonError : std::exception {};

class Object {
public:
    Object() = default;
    /// Takes over the new reference that a Python call returned. Null means that the call failed, so it throws.
    explicit Object(PyObject* owned) : m_object(owned) {
        if (!owned)
            throw PythonError();
    }
    Object(const Object& other) : m_object(other.m_object) { Py_XINCREF(m_object); }
    Object(Object&& other) noexcept : m_object(other.release()) {}
    Object& operator=(Object other) noexcept {
        std::swap(m_object, other.m_object);
        return *this;
    }
    ~Object() { Py_XDECREF(m_object); }

    static Object borrowed(PyObject* object) {
        Py_XINCREF(object);
        return Object(object);
    }
    static Object none() { return borrowed(Py_None); }

    PyObject* get() const { return m_object; }
    PyObject* release() { return std::exchange(m_object, nullptr); }
    bool isNone() const { return m_object == Py_None; }

    Object attribute(const char* name) const { return Object(PyObject_GetAttrString(m_object, name)); }
    Object call(std::initializer_list<Object> arguments = {}) const;

private:
    PyObject* m_object = nullptr;
};

/// Lets other Python threads run while this one waits. No Python object may be touched during its lifetime.
class WithoutGil {
public:
    WithoutGil() = default;
    WithoutGil(const WithoutGil&) = delete;
    WithoutGil& operator=(const WithoutGil&) = delete;
    ~WithoutGil() { PyEval_RestoreThread(m_thread); }

private:
    PyThreadState* m_thread = PyEval_SaveThread();
};

Object makeTuple(std::initializer_list<Object> items);

/// Call this in a catch block, to raise the C++ exception in Python. An Error becomes `fuselens.errors.FuselensError`.
void raiseInPython() noexcept;
/// Clears the Python exception that is set, and throws it as an Error.
[[noreturn]] void rethrowFromPython();

using Arguments = std::span<PyObject* const>;

/// Makes the entry in a module's table for a function of `Count` positional arguments.
template <Object (*Function)(Arguments), size_t Count>
PyMethodDef moduleFunction(const char* name) {
    PyObject* (*entry)(PyObject*, PyObject* const*, Py_ssize_t) = [](PyObject*, PyObject* const* arguments,
                                                                     Py_ssize_t count) -> PyObject* {
        if (count != Count)
            return PyErr_Format(PyExc_TypeError, "expected %zu arguments, got %zd", Count, count);
        try {
            return Function(Arguments(arguments, Count)).release();
        } catch (...) {
            raiseInPython();
            return nullptr;
        }
    };
    return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(entry)), METH_FASTCALL, nullptr};
}

/// Hands a C++ object to Python, which only holds it and passes it back. `T::capsuleName` identifies its type.
template <typename T, typename... Parts>
Object makeCapsule(Parts&&... parts) {
    T* owned = new T(std::forward<Parts>(parts)...);
    PyObject* capsule = PyCapsule_New(owned, T::capsuleName, [](PyObject* self) {
        delete static_cast<T*>(PyCapsule_GetPointer(self, T::capsuleName));
    });
    if (!capsule)
        delete owned;
    return Object(capsule);
}

template <typename T>
T& fromCapsule(PyObject* capsule) {
    void* pointer = PyCapsule_GetPointer(capsule, T::capsuleName);
    if (!pointer)
        throw PythonError();
    return *static_cast<T*>(pointer);
}

} // namespace fuselens
