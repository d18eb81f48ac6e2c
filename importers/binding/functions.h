// The functions of the module `fuselens._native`, a table per job, each ending in an empty entry.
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
