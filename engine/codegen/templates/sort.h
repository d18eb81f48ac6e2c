// The kernels that order lines stably: whole, or only as far as their first positions.
#pragma once

#include "engine/codegen/templates/template_writer.h"

namespace fuselens {

struct SortJob {
    int source = 0;
    int result = 0;
    Lines lines;
    int64_t kept = 0; ///< Only this many positions of each line are written.
    int64_t resultStride = 1;
    int keyBytes = 4;
    Declarations keys; ///< It declares the source's type Element, `keyOf` for that, and the source's `offsetOf`.
    /// After a selection, this buffer says where in its line each key began.
    std::optional<int> positions;
};

/// Writes the positions that sort each line, and describes how.
std::string launchSort(TemplateWriter& writer, const SortJob& job);

TemplateKernels emitSort(TemplateWriter& writer);

} // namespace fuselens
