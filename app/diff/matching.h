// Decides which fusion of an edited script is which of its earlier self. Names and positions cannot: many fusions share
// a name, and nvFuser numbers them in order, so one inserted fusion shifts all that follow.
#pragma once

#include "app/diff/digest.h"

namespace fuselens {

/// Gives the key in `before` for each key in `after` that has a partner. The most similar fusions are paired first.
/// A fusion may be edited at will if it keeps its name, edited slightly if only the number in its name changes, or
/// renamed at will if it is not edited.
std::map<std::string, std::string> matchFusions(const ScriptDigests& before, const ScriptDigests& after);

} // namespace fuselens
