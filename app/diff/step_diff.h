// Compares two versions of a PyTorch model's step as wholes.
#pragma once

#include "engine/report/report.h"
#include "engine/report/table.h"

namespace fuselens {

/// Gives a sentence on the step's time, and one on each compiler's launches. It is empty unless both are models.
std::vector<Span> compareSteps(const Report& before, const Report& after);

/// Returns true for two models whose scripts differ. A model's fusions are found by the compiler and not written by its
/// author, so an edit may add and remove any of them.
bool isEditedModel(const Report& before, const Report& after);

} // namespace fuselens
