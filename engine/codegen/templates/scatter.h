// The kernels that write values into a copy of a tensor, in a fixed order and with no atomics.
#pragma once

#include "engine/codegen/templates/template_writer.h"

namespace fuselens {

TemplateKernels emitScatter(TemplateWriter& writer);

} // namespace fuselens
