// Makes an experiment last. Fuselens remembers the choices that are its own to make, and the user's code needs the
// rest.
#pragma once

#include "app/experiments/workbench.h"

namespace fuselens {

/// Returns the lines of Python, with comments, that make a what-if's choices in the user's own code. It is empty if
/// no choice needs that, and then `keepChoices` can keep them all.
std::string editToKeep(const FusionReport& whatIf);

/// Has `run` and later commands follow the choices for this fusion, at its sizes and on its kind of GPU. With no
/// choices, they go back to the default.
void keepChoices(Workbench& bench, Case source, const WhatIf& whatIf);

} // namespace fuselens
