#include "engine/report/encoding.h"

#include <utf8proc.h>
extern "C" {
#include <b64/cdecode.h>
#include <b64/cencode.h>
}

namespace fuselens {
namespace {

constexpr int32_t escapeBase = 0x10FF00;
/// Only bytes from 0x80 can be stray, since the others are ASCII.
constexpr int32_t firstEscape = escapeBase + 0x80;

} // namespace

std::string toBase64(std::string_view bytes) {
    // Three bytes take four characters, and the library also breaks lines.
    std::string text(2 * bytes.size() + 8, '\0');
    base64_encodestate state;
    base64_init_encodestate(&state);
    const int length = base64_encode_block(bytes.data(), static_cast<int>(bytes.size()), text.data(), &state);
    text.resize(length + base64_encode_blockend(text.data() + length, &state));
    std::erase(text, '\n');
    return text;
}

std::optional<std::string> fromBase64(std::string_view text) {
    std::string bytes(text.size() + 1, '\0');
    base64_decodestate state;
    base64_init_decodestate(&state);
    bytes.resize(base64_decode_block(text.data(), static_cast<int>(text.size()), bytes.data(), &state));
    // The library skips what is not Base64, which would let a damaged tensor pass.
    return toBase64(bytes) == text ? std::optional(std::move(bytes)) : std::nullopt;
}

Character takeCharacter(std::string_view& text) {
    Character character;
    const auto length =
        utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &character.code);
    character.bytes = text.substr(0, length > 0 ? length : 1);
    text.remove_prefix(character.bytes.size());
    return character;
}

std::string escapeStrayBytes(std::string_view bytes) {
    std::string text;
    text.reserve(bytes.size());
    while (!bytes.empty()) {
        const Character character = takeCharacter(bytes);
        if (character.code >= 0 && character.code < firstEscape) {
            text += character.bytes;
            continue;
        }
        for (const uint8_t byte : character.bytes) {
            uint8_t escape[4];
            text.append(escape, escape + utf8proc_encode_char(escapeBase + byte, escape));
        }
    }
    return text;
}

std::string restoreStrayBytes(std::string_view text) {
    std::string bytes;
    bytes.reserve(text.size());
    while (!text.empty()) {
        if (const Character character = takeCharacter(text); character.code >= firstEscape)
            bytes += static_cast<char>(character.code - escapeBase);
        else
            bytes += character.bytes;
    }
    return bytes;
}

int widthOf(std::string_view text) {
    int width = 0;
    while (!text.empty()) {
        const int32_t code = takeCharacter(text).code;
        width += code < 0 ? 1 : utf8proc_charwidth(code);
    }
    return width;
}

std::string clipped(std::string_view text, int width) {
    if (widthOf(text) <= width)
        return std::string(text);
    std::string kept;
    for (int used = widthOf("…"); !text.empty();) {
        const std::string_view next = takeCharacter(text).bytes;
        used += widthOf(next);
        if (used > width)
            break;
        kept += next;
    }
    return kept + "…";
}

} // namespace fuselens
