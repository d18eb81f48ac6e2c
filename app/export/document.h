// A Report for people to read: the same findings as a Markdown summary, cut to fit an issue, and as one HTML file with
// everything in it and nothing to fetch or run.
#pragma once

#include "engine/report/report.h"

#include <functional>

namespace fuselens {

std::string markdownOf(const Report& report, const std::vector<int>& fusions);
std::string htmlOf(const Report& report, const std::vector<int>& fusions,
                   const std::function<std::string(const FusionReport&)>& svgOf);

} // namespace fuselens
