// Reports for people to read: a Markdown summary, cut to fit an issue, or one HTML file with everything in it and
// nothing to fetch or run. Both lead with the Overview and its findings, and go on with the costliest fusion.
#pragma once

#include "app/text/xml.h"
#include "engine/report/overview.h"

#include <functional>

namespace fuselens {

std::string markdownOf(const Overview& overview);
/// Appends a fusion's graph, grouped by one compiler's segments, to `parent` as an SVG element.
using GraphDrawer = std::function<void(pugi::xml_node parent, const FusionReport&, const std::string& compiler)>;
std::string htmlOf(const Overview& overview, const GraphDrawer& drawGraph);

} // namespace fuselens
