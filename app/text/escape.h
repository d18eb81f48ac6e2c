// Makes text from a script harmless in each format that it is written into. The input may be any bytes.
#pragma once

#include <string>
#include <string_view>

namespace fuselens {

/// Control characters but the newline are spelt out, so that none can drive the terminal.
std::string forTerminal(std::string_view text);
/// The same, on one line.
std::string forOneLine(std::string_view text);
/// For running text or a table's cell.
std::string forMarkdown(std::string_view text);
/// A whole field, quoted if need be, that no spreadsheet takes for a formula.
std::string forCsv(std::string_view text);

} // namespace fuselens
