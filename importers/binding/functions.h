// Lists the functions of the module `fuselens._native`, in one table for each job. A table ends in an empty entry.
// `fuselens/_native.pyi` gives their Python signatures.
#pragma once

#include "importers/binding/object.h"

namespace fuselens {

PyMethodDef* recordingFunctions();
PyMethodDef* readingFunctions();
PyMethodDef* servingFunctions();
PyMethodDef* surveyingFunctions();
PyMethodDef* executionFunctions();

} // namespace fuselens
