#include "importers/binding/object.h"

#include "engine/platform/error.h"
#include "importers/binding/conversions.h"

#include <new>

namespace fuselens {
namespace {

Object errorsModule() {
    return Object(PyImport_ImportModule("fuselens.errors"));
}

void raiseError(ErrorKind kind, const char* message, int line) noexcept {
    try {
        const Object type = errorsModule().attribute("FuselensError");
        const Object error = type.call({toPython(message), toPython(static_cast<int>(kind)), toPython(line)});
        PyErr_SetObject(type.get(), error.get());
    } catch (const PythonError&) { // NOLINT(bugprone-empty-catch): the exception that stopped us is set instead.
    }
}

} // namespace

Object makeTuple(std::initializer_list<Object> items) {
    Object tuple(PyTuple_New(std::ssize(items)));
    Py_ssize_t position = 0;
    for (Object item : items)
        PyTuple_SetItem(tuple.get(), position++, item.release());
    return tuple;
}

Object Object::call(std::initializer_list<Object> arguments) const {
    if (std::empty(arguments))
        return Object(PyObject_CallNoArgs(m_object));
    return Object(PyObject_CallObject(m_object, makeTuple(arguments).get()));
}

void raiseInPython() noexcept {
    try {
        throw;
    } catch (const PythonError&) { // NOLINT(bugprone-empty-catch): it is set already.
    } catch (const Error& error) {
        raiseError(error.kind(), error.what(), error.line());
    } catch (const std::bad_alloc&) {
        PyErr_NoMemory();
    } catch (const std::exception& error) {
        raiseError(ErrorKind::Internal, error.what(), 0);
    }
}

void rethrowFromPython() {
    PyObject* type = nullptr;
    PyObject* value = nullptr;
    PyObject* traceback = nullptr;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    const Object exception(value);
    const Object error = errorsModule().attribute("as_fuselens_error").call({exception});
    throw Error(static_cast<ErrorKind>(toInteger(error.attribute("kind").get())),
                toString(error.attribute("message").get()), static_cast<int>(toInteger(error.attribute("line").get())));
}

} // namespace fuselens
