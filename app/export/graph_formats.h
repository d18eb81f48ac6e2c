// A fusion's graph for other programs: its segments with their ops inside, and the tensors that pass between them.
#pragma once

#include "app/job/conversation.h"
#include "app/text/xml.h"

#include <filesystem>

namespace fuselens {

/// Laid out by `layoutProgram`, or plainly where that is missing or slow. A large graph shows its segments alone.
void addGraphSvg(pugi::xml_node parent, const FusionReport& fusion, const std::filesystem::path& layoutProgram,
                 Supervision supervision);
/// Every op, with a cluster for each segment.
std::string dotOf(const FusionReport& fusion);

} // namespace fuselens
