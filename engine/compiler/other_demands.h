// The demands of the kernels that have no Program: a library's matrix products, and the template kernels.
#pragma once

#include "engine/codegen/templates/template_kernels.h"
#include "engine/schedulers/demand.h"

namespace fuselens {

/// Counts a multiply-add as two.
double flopsOfProduct(const Graph& graph, NodeId product);

KernelDemand demandOfProduct(const Context& context, NodeId product);
std::vector<KernelDemand> demandsOfTemplate(const TemplateKernels& emitted);

} // namespace fuselens
