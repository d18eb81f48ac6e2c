#include "views/layout/palette.h"

#include <fmt/core.h>

#include <array>

namespace fuselens {

uint32_t lossRgb(Loss loss) {
    constexpr std::array<uint32_t, 5> colours = {0xb8bec8, 0xa5cde8, 0xf3d477, 0xef9f55, 0xe2614e};
    return colours.at(static_cast<size_t>(loss));
}

uint32_t seriesRgb(size_t index) {
    constexpr std::array<uint32_t, 13> colours = {0x56b4e9, 0xe69f00, 0x009e73, 0xcc79a7, 0x0072b2, 0xd55e00, 0xf0e442,
                                                  0x882255, 0x999933, 0x4b3ba8, 0xaadcd2, 0xffaabb, 0x225522};
    return colours.at(index % colours.size());
}

std::string hexColour(uint32_t rgb) {
    return fmt::format("#{:06x}", rgb);
}

} // namespace fuselens
