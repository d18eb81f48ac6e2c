#include "app/text/escape.h"

#include "engine/report/encoding.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <cctype>

namespace fuselens {
namespace {

std::string replaced(const std::string& text, std::string_view from, std::string_view to) {
    std::string result;
    size_t copied = 0;
    for (size_t found = text.find(from); found != std::string::npos; found = text.find(from, copied)) {
        result.append(text, copied, found - copied).append(to);
        copied = found + from.size();
    }
    return result.append(text, copied);
}

bool isWordCharacter(std::string_view text, size_t position) {
    return position < text.size() && std::isalnum(static_cast<unsigned char>(text[position])) != 0;
}

} // namespace

std::string forTerminal(std::string_view text) {
    const std::string valid = escapeStrayBytes(text);
    std::string safe;
    for (std::string_view rest = valid; !rest.empty();) {
        const auto [code, bytes] = takeCharacter(rest);
        if (code == '\t')
            safe += "    ";
        else if (code != '\n' && utf8proc_category(code) == UTF8PROC_CATEGORY_CC)
            safe += fmt::format("\\x{:02x}", code);
        else if (code == U'\uFFFE' || code == U'\uFFFF') // XML forbids these two non-characters.
            safe += "\uFFFD";
        else
            safe += bytes;
    }
    return safe;
}

std::string forOneLine(std::string_view text) {
    return replaced(forTerminal(text), "\n", " ");
}

std::string forMarkdown(std::string_view text) {
    const std::string line = forOneLine(text);
    std::string safe;
    for (size_t i = 0; i < line.size(); ++i) {
        const bool insideWord = i > 0 && isWordCharacter(line, i - 1) && isWordCharacter(line, i + 1);
        if (std::string_view("\\`*[]<>|&~$").find(line[i]) != std::string_view::npos || (line[i] == '_' && !insideWord))
            safe += '\\';
        safe += line[i];
    }
    return safe;
}

std::string forCsv(std::string_view text) {
    std::string field = forTerminal(text);
    if (field.find_first_of("=+-@") == 0)
        field.insert(0, "'");
    if (field.find_first_of(",\"\n") == std::string::npos)
        return field;
    return '"' + replaced(field, "\"", "\"\"") + '"';
}

} // namespace fuselens
