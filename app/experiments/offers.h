// The what-ifs that suit the part of a fusion that the user points at.
#pragma once

#include "engine/report/report.h"

namespace fuselens {

struct Offer {
    std::vector<std::string> path; ///< The titles of the submenus that hold it, and then its own.
    WhatIf change;                 ///< It adds to the choices that the fusion has.
};

/// An op stands for the value that it computes.
std::vector<Offer> offersForOp(const FusionReport& fusion, int op);
std::vector<Offer> offersForCut(const FusionReport& fusion, int cut);
std::vector<Offer> offersForSegment(const FusionReport& fusion, int segment);

/// Lists what a sweep could vary, as a name and its values: each size, the type, and the segment's fields.
std::vector<std::pair<std::string, std::string>> variationsFor(const FusionReport& fusion, int segment);

} // namespace fuselens
