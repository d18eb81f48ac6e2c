// The kernels that order lines stably: whole, or only as far as their first few positions.
#pragma once

#include "engine/codegen/templates/template_writer.h"

namespace fuselens {

struct SortJob {
    int source = 0;
    int result = 0;
    Lines lines;
    int64_t resultStride = 1;
    int keyBytes = 4;
    Declarations keys; ///< Declares Element, and keyOf for it.
};

/// Writes the positions that sort each line, and describes how.
std::string launchSort(TemplateWriter& writer, const SortJob& job);

TemplateKernels emitSort(TemplateWriter& writer);

} // namespace fuselens
