// What each stage of the compiler makes of a Graph, as text.
#pragma once

#include "engine/compiler/segment_graph.h"

namespace fuselens {

/// A generated kernel's Programs and its estimate, or the one op of any other segment. It names no node and no line, so
/// equal layers of a model print equal text.
std::string segmentText(const SegmentedGraph& graph, int number);

/// Files, by names that sort in the order of the stages: the Graph as it was bound and after each pass, and last the
/// segments.
std::map<std::string, std::string> stageFiles(const Graph& graph, const PlanOptions& options);

} // namespace fuselens
