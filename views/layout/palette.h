// The colours of lost time and of series, as 0xRRGGBB, for the window and for exports alike. They suit light and dark
// backgrounds, and colour-blind readers: the series are from Okabe and Ito's and Tol's palettes.
#pragma once

#include "engine/report/table.h"

#include <cstdint>
#include <string>

namespace fuselens {

/// The colour grows darker and warmer with the loss.
uint32_t lossRgb(Loss loss);
uint32_t seriesRgb(size_t index);
/// "#56b4e9"
std::string hexColour(uint32_t rgb);

} // namespace fuselens
