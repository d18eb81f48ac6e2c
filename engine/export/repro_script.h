// A Definition or a Case as an nvFuser script in today's spelling. Reading it gives the same calls and layouts again,
// with exact constants and defaults written out. Values are named by number, so equal Definitions print alike but for
// their names.
#pragma once

#include "engine/report/definition.h"

#include <string>

namespace fuselens {

/// The `def` alone, as `repr(fd)` gives it.
std::string definitionText(const Definition& definition);
/// A script that ends after its `with` block.
std::string reproScript(const Definition& definition, std::string_view module = "nvfuser");
/// A script that also makes the inputs, with their strides, offsets and shared storages, and executes the fusion.
std::string reproScript(const Case& source, std::string_view module = "nvfuser");

} // namespace fuselens
