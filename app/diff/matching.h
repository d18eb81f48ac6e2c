// Decides which fusion of an edited script is which of its earlier self. Names and positions cannot: many fusions share
// a name, and nvFuser numbers them in order, so one inserted fusion shifts all that follow.
#pragma once

#include "app/diff/digest.h"

namespace fuselens {

/// Gives the key in `before` for each key in `after` that has a partner. The most similar fusions are paired first.
/// A fusion may be edited at will if it keeps its name, edited slightly if only the number in its name changes, or
/// renamed at will if it is not edited.
std::map<std::string, std::string> matchFusions(const ScriptDigests& before, const ScriptDigests& after);

/// Gives the keys in `before` that the fusion `key`, which found no partner, may really belong to. There are any only
/// in a baseline that does not describe its fusions, as those from version 0.1.0 do not.
std::vector<std::string> possiblePartners(const ScriptDigests& before, const ScriptDigests& after,
                                          const std::map<std::string, std::string>& partners, const std::string& key);

/// Whether `after` has this fusion with the same input layouts, so that only a set of values can have been lost.
bool hasTwin(const ScriptDigests::value_type& fusion, const ScriptDigests& after);

} // namespace fuselens
