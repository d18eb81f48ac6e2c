#include "engine/codegen/templates/template_kernels.h"

#include "engine/codegen/templates/scan.h"
#include "engine/codegen/templates/scatter.h"
#include "engine/codegen/templates/sort.h"
#include "engine/platform/error.h"

namespace fuselens {

TemplateKernels emitTemplateKernels(const Graph& graph, const Layouts& layouts, NodeId node, const Target& target) {
    TemplateWriter writer(graph, layouts, node, target);
    switch (graph[node].kind) {
    case Kind::Scan: return emitScan(writer);
    case Kind::Sort: return emitSort(writer);
    default: ensure(graph[node].kind == Kind::Scatter, "a scan, a sort or a scatter"); return emitScatter(writer);
    }
}

} // namespace fuselens
