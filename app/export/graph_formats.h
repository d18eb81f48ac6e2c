// A fusion's graph for other programs: its segments with their ops inside, and the tensors that pass between them.
#pragma once

#include "app/job/conversation.h"
#include "app/text/xml.h"

#include <filesystem>

namespace fuselens {

/// `layoutProgram` lays the graph out; a simple layout stands in where it is missing or slow. A large graph shows only
/// its segments. `number` must differ between the pictures of one document.
void addGraphSvg(pugi::xml_node parent, const FusionReport& fusion, const std::string& compiler, int number,
                 const std::filesystem::path& layoutProgram, Supervision supervision);
/// Writes every op, with a cluster for each of Fuselens's segments.
std::string dotOf(const FusionReport& fusion);

} // namespace fuselens
