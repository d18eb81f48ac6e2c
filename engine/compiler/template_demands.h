// The demands of the template kernels, which have no Program to count them in.
#pragma once

#include "engine/codegen/templates/template_kernels.h"
#include "engine/schedulers/demand.h"

namespace fuselens {

std::vector<KernelDemand> demandsOfTemplate(const TemplateKernels& emitted);

} // namespace fuselens
