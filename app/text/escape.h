// Makes text from a script harmless in each format that it is written into. The input may be any bytes.
#pragma once

#include <string>
#include <string_view>

namespace fuselens {

/// Spells out every control character except the newline, so that none can drive the terminal.
std::string forTerminal(std::string_view text);
/// Does the same, and also turns each newline into a space.
std::string forOneLine(std::string_view text);
/// Escapes running text or a table's cell.
std::string forMarkdown(std::string_view text);
/// Returns a whole field, quoted where necessary, that no spreadsheet takes for a formula.
std::string forCsv(std::string_view text);

} // namespace fuselens
