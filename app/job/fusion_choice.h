// Picks the fusion that `--fusion` names.
#pragma once

#include "engine/report/report.h"

namespace fuselens {

/// Drops the Report's other fusions, and the model whose step they make up. An empty name leaves it whole.
void narrowToFusion(Report& report, const std::string& name);

/// Finds a fusion by its key (see `fusionKeys`) or its number, or throws Error(BadInput). An empty name means the
/// first.
int fusionNamed(const Report& report, const std::string& name);

/// Returns nothing unless all of `text` is one integer.
std::optional<int64_t> wholeNumber(std::string_view text);

} // namespace fuselens
