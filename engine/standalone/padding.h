// Copies the members of a plain struct, but not the padding between them. Clang has no __builtin_clear_padding, and
// GCC 12's also clears some members.
#pragma once

#include <cstddef>
#include <cstring>
#include <type_traits>

namespace fuselens {

struct AnyMember {
    template <class T>
    operator T() const;
};

/// A struct has as many members as the longest list of braced initialisers that it accepts.
template <class T, class... Members>
constexpr int memberCount() {
    if constexpr (requires { T{{Members{}}..., {}}; })
        return memberCount<T, Members..., AnyMember>();
    return sizeof...(Members);
}

template <class T>
void copyWithoutPadding(const T& from, std::byte* to) {
    const auto offsetOf = [&](const void* part) {
        return static_cast<const char*>(part) - reinterpret_cast<const char*>(&from);
    };
    const auto copy = [&](const auto&... parts) { (copyWithoutPadding(parts, to + offsetOf(&parts)), ...); };
    // clang-format off
    if constexpr (std::is_scalar_v<T>) std::memcpy(to, &from, sizeof from);
    else if constexpr (std::is_array_v<T>) for (const auto& element : from) copy(element);
    else if constexpr (memberCount<T>() == 2) { const auto& [a, b] = from; copy(a, b); }
    else if constexpr (memberCount<T>() == 3) { const auto& [a, b, c] = from; copy(a, b, c); }
    else if constexpr (memberCount<T>() == 4) { const auto& [a, b, c, d] = from; copy(a, b, c, d); }
    else if constexpr (memberCount<T>() == 5) { const auto& [a, b, c, d, e] = from; copy(a, b, c, d, e); }
    else if constexpr (memberCount<T>() == 6) { const auto& [a, b, c, d, e, f] = from; copy(a, b, c, d, e, f); }
    else if constexpr (memberCount<T>() == 7) { const auto& [a, b, c, d, e, f, g] = from; copy(a, b, c, d, e, f, g); }
    else if constexpr (memberCount<T>() == 8) { const auto& [a, b, c, d, e, f, g, h] = from; copy(a, b, c, d, e, f, g, h); }
    else if constexpr (memberCount<T>() == 9) { const auto& [a, b, c, d, e, f, g, h, i] = from; copy(a, b, c, d, e, f, g, h, i); }
    else if constexpr (memberCount<T>() == 10) { const auto& [a, b, c, d, e, f, g, h, i, j] = from; copy(a, b, c, d, e, f, g, h, i, j); }
    else if constexpr (memberCount<T>() == 11) { const auto& [a, b, c, d, e, f, g, h, i, j, k] = from; copy(a, b, c, d, e, f, g, h, i, j, k); }
    else { const auto& [a, b, c, d, e, f, g, h, i, j, k, l] = from; copy(a, b, c, d, e, f, g, h, i, j, k, l); }
    // clang-format on
}

} // namespace fuselens
