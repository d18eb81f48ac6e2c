// Ways to carry arbitrary bytes in formats that hold only Unicode text.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace fuselens {

std::string toBase64(std::string_view bytes);
std::optional<std::string> fromBase64(std::string_view text);

/// Valid UTF-8 from any bytes: a stray byte B becomes the private-use character U+10FF00 + B. So do the bytes of such
/// a character itself, which makes `restoreStrayBytes` an exact inverse.
std::string escapeStrayBytes(std::string_view bytes);
std::string restoreStrayBytes(std::string_view text);

} // namespace fuselens
