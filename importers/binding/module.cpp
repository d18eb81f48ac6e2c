#include "importers/binding/functions.h"

PyMODINIT_FUNC PyInit__native() {
    using namespace fuselens;
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "fuselens._native", "The Fuselens engine.", -1};
    try {
        Object module(PyModule_Create(&definition));
        for (PyMethodDef* functions :
             {recordingFunctions(), readingFunctions(), servingFunctions(), surveyingFunctions(), executionFunctions()})
            if (PyModule_AddFunctions(module.get(), functions) != 0)
                throw PythonError();
        return module.release();
    } catch (...) {
        raiseInPython();
        return nullptr;
    }
}
