// A Report for people to read: the same findings as a Markdown summary, cut to fit an issue, and as one HTML file with
// everything in it and nothing to fetch or run.
#pragma once

#include "app/text/xml.h"
#include "engine/report/report.h"

#include <functional>

namespace fuselens {

std::string markdownOf(const Report& report, const std::vector<int>& fusions);
/// Appends a fusion's graph, grouped by one compiler's segments, to `parent` as an SVG element.
using GraphDrawer = std::function<void(pugi::xml_node parent, const FusionReport&, const std::string& compiler)>;
std::string htmlOf(const Report& report, const std::vector<int>& fusions, const GraphDrawer& drawGraph);

} // namespace fuselens
