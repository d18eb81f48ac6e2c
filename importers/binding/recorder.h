// A Definition as a script records it. Each statement is checked as it arrives, so a mistake is raised on its own line.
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

/// The Case for three Python arguments: a Recorder, its storage recipes and its input recipes.
Case toCase(Arguments arguments);

} // namespace fuselens
