#include "views/layout/palette.h"

#include <fmt/core.h>

#include <array>
#include <numeric>

namespace fuselens {
namespace {

constexpr std::array<std::pair<std::string_view, uint32_t>, 13> schedulerColours = {{
    {"pointwise", 0x56b4e9},
    {"inner reduction", 0xe69f00},
    {"inner persistent", 0x009e73},
    {"row product", 0xcc79a7},
    {"inner-outer persistent", 0x0072b2},
    {"outer reduction", 0xd55e00},
    {"full reduction", 0xf0e442},
    {"matmul", 0x882255},
    {"scan", 0x999933},
    {"transpose", 0x4b3ba8},
    {"sort", 0xaadcd2},
    {"scatter", 0xffaabb},
    {"outer persistent", 0x225522},
}};

/// Each of these schedulers of other compilers takes the colour of the nearest one of Fuselens's.
constexpr std::pair<std::string_view, std::string_view> nearestSchedulers[] = {
    {"reduction", "inner reduction"},
    {"persistent", "inner persistent"},
    {"inner_persistent", "inner persistent"},
    {"outer_persistent", "outer persistent"},
    {"inner_outer_persistent", "inner-outer persistent"},
    {"resize", "transpose"},
    {"expr_eval", "matmul"},
    {"extern", "matmul"}};

} // namespace

uint32_t schedulerRgb(std::string_view scheduler) {
    for (const auto& [other, nearest] : nearestSchedulers)
        if (other == scheduler)
            scheduler = nearest;
    for (const auto& [name, colour] : schedulerColours)
        if (name == scheduler)
            return colour;
    // Any other scheduler, such as another compiler's, gets a colour from its name.
    return scheduler.empty() ? 0x9aa0a8 : seriesRgb(std::accumulate(scheduler.begin(), scheduler.end(), size_t{0}));
}

uint32_t seriesRgb(size_t index) {
    return schedulerColours.at(index % schedulerColours.size()).second;
}

std::string hexColour(uint32_t rgb) {
    return fmt::format("#{:06x}", rgb);
}

} // namespace fuselens
