// Builds a Definition while a script runs. Each statement is checked at once, so an error is raised on its own line.
#pragma once

#include "importers/binding/object.h"

#include "engine/bind/inference.h"

namespace fuselens {

struct Recorder {
    static constexpr const char* capsuleName = "fuselens.Recorder";

    Definition definition;
    Inference inference;
    int valueCount = 0;
};

/// Makes a Case from three Python arguments: a Recorder, its storage recipes and its input recipes.
Case toCase(Arguments arguments);
/// After those three arguments come a ModelRole's three, the values' locations, the PyTorch calls and the notes.
Case toModelCase(Arguments arguments);

} // namespace fuselens
