// The colours of schedulers and series, as 0xRRGGBB, for the window and for exports alike. They are from Okabe and
// Ito's and Tol's palettes for colour-blind readers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fuselens {

/// A scheduler that is not listed takes a colour from its name, and an empty name gives grey.
uint32_t schedulerRgb(std::string_view scheduler);
uint32_t seriesRgb(size_t index);
/// "#56b4e9"
std::string hexColour(uint32_t rgb);

} // namespace fuselens
