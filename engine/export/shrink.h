// Makes a Case smaller for as long as something still holds of it, by delta debugging over its outputs, ops and sizes.
#pragma once

#include "engine/report/definition.h"

#include <functional>

namespace fuselens {

struct CaseSize {
    int ops = 0; ///< Calls of `fd.ops`.
    int outputs = 0;
    int inputs = 0;
    int64_t elements = 0; ///< In the inputs' storages.
    auto operator<=>(const CaseSize&) const = default;
};

CaseSize sizeOf(const Case& source);

/// Asks `holds` only about valid Cases that are smaller than the last one that it said yes to, each once. The result
/// is that last one, or `source`, and removing any one of its ops or outputs makes `holds` say no.
Case shrink(const Case& source, const std::function<bool(const Case&)>& holds);

} // namespace fuselens
