#include "engine/report/encoding.h"

#include <cstdint>

namespace fuselens {
namespace {

constexpr std::string_view base64Digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// U+10FF80 to U+10FFFF are these two bytes, then 0xBE or 0xBF, then a continuation byte.
constexpr std::string_view escapeLead = "\xF4\x8F";

uint8_t byteAt(std::string_view text, size_t position) {
    return static_cast<uint8_t>(text[position]);
}

bool startsWithEscape(std::string_view text) {
    return text.size() >= 4 && text.starts_with(escapeLead) && (byteAt(text, 2) & 0xFE) == 0xBE;
}

/// The length of the well-formed character that starts `text`, or 0.
size_t characterLength(std::string_view text) {
    const uint8_t lead = byteAt(text, 0);
    if (lead < 0x80)
        return 1;
    const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (lead < 0xC2 || lead > 0xF4 || text.size() < length)
        return 0;
    uint32_t code = lead & (0x7FU >> length);
    for (size_t i = 1; i < length; ++i) {
        if ((byteAt(text, i) & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (byteAt(text, i) & 0x3FU);
    }
    const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
    const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return overlong || surrogate || code > 0x10FFFF ? 0 : length;
}

} // namespace

std::string toBase64(std::string_view bytes) {
    std::string text;
    text.reserve((bytes.size() + 2) / 3 * 4);
    for (size_t start = 0; start < bytes.size(); start += 3) {
        const std::string_view group = bytes.substr(start, 3);
        uint32_t bits = 0;
        for (size_t i = 0; i < group.size(); ++i)
            bits |= uint32_t{byteAt(group, i)} << (16 - 8 * i);
        for (size_t i = 0; i < 4; ++i)
            text += i <= group.size() ? base64Digits[(bits >> (18 - 6 * i)) & 63] : '=';
    }
    return text;
}

std::optional<std::string> fromBase64(std::string_view text) {
    if (text.size() % 4 != 0)
        return std::nullopt;
    for (int padding = 0; padding < 2 && text.ends_with('='); ++padding)
        text.remove_suffix(1);
    std::string bytes;
    bytes.reserve(text.size() / 4 * 3 + 2);
    uint32_t bits = 0;
    int held = 0;
    for (const char digit : text) {
        const size_t value = base64Digits.find(digit);
        if (value == std::string_view::npos)
            return std::nullopt;
        bits = bits << 6 | value;
        held += 6;
        if (held >= 8) {
            held -= 8;
            bytes += static_cast<char>(bits >> held);
        }
    }
    return bytes;
}

std::string escapeStrayBytes(std::string_view bytes) {
    std::string text;
    size_t copied = 0;
    for (size_t position = 0; position < bytes.size();) {
        const std::string_view rest = bytes.substr(position);
        const size_t length = characterLength(rest);
        if (length != 0 && !(length == 4 && startsWithEscape(rest))) {
            position += length;
            continue;
        }
        text += bytes.substr(copied, position - copied);
        text += escapeLead;
        text += static_cast<char>(0xBC | (byteAt(rest, 0) >> 6));
        text += static_cast<char>(0x80 | (byteAt(rest, 0) & 0x3F));
        copied = ++position;
    }
    text += bytes.substr(copied);
    return text;
}

std::string restoreStrayBytes(std::string_view text) {
    std::string bytes;
    for (size_t found = text.find(escapeLead); found != std::string_view::npos; found = text.find(escapeLead)) {
        const bool escaped = startsWithEscape(text.substr(found));
        bytes += text.substr(0, escaped ? found : found + escapeLead.size());
        if (escaped)
            bytes += static_cast<char>((byteAt(text, found + 2) & 3) << 6 | (byteAt(text, found + 3) & 0x3F));
        text.remove_prefix(found + (escaped ? 4 : escapeLead.size()));
    }
    bytes += text;
    return bytes;
}

} // namespace fuselens
