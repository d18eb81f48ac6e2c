// The kernels of a running sum, product or extreme.
#pragma once

#include "engine/codegen/templates/template_writer.h"

namespace fuselens {

TemplateKernels emitScan(TemplateWriter& writer);

} // namespace fuselens
