// A SweepResult's times on logarithmic axes, where a power law is a straight line: one chart of kernels, and one of the
// host.
#pragma once

#include "app/experiments/sweep.h"
#include "app/text/page.h"

namespace fuselens {

struct PlotColours {
    std::string background = "#ffffff";
    std::string text = "#1c2330";
    std::string grid = "#d0d5dd";
    std::string mark = "#955800"; ///< This marks a change of schedule.
};

std::string sweepSvg(const SweepResult& sweep, const PlotColours& colours = {});
/// Draws the chart in characters. It prints nothing where there are no such times.
void printPlot(Page& page, const SweepResult& sweep, bool ofHost);

} // namespace fuselens
