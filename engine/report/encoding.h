// UTF-8 and Base64. Text from a script may be any bytes, but JSON and XML hold only Unicode.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fuselens {

std::string toBase64(std::string_view bytes);
/// Returns nothing unless `text` is exactly what `toBase64` writes for some bytes.
std::optional<std::string> fromBase64(std::string_view text);

struct Character {
    int32_t code = -1; ///< The Unicode code point, or -1 for a stray byte, which starts no valid character.
    std::string_view bytes;
};

/// Removes the first character from `text`, which must not be empty, and returns it.
Character takeCharacter(std::string_view& text);

/// Makes valid UTF-8 from any bytes: a stray byte B becomes the private-use character U+10FF00 + B. So does each byte
/// of such a character itself, which makes `restoreStrayBytes` an exact inverse.
std::string escapeStrayBytes(std::string_view bytes);
std::string restoreStrayBytes(std::string_view text);

/// Returns the number of columns that a terminal gives the text.
int widthOf(std::string_view text);
/// Cuts text to `width` columns, and ends it in "…" if anything was cut off.
std::string clipped(std::string_view text, int width);

} // namespace fuselens
