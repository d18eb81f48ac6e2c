// A bounded cache of byte strings in a folder, which any number of processes may share without locks.
// An entry appears by an atomic rename and holds its whole key and a checksum, so a reader gets the right value or
// none. A disk error only causes a cache miss.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fuselens {

class DiskCache {
public:
    /// For a kernel, the subject is its source, and the variant is the compiler's settings.
    struct Key {
        std::string_view subject;
        std::string_view variant;
    };

    enum class Miss { Absent, OtherVariant, Damaged };
    struct Lookup {
        std::optional<std::string> value;
        Miss miss = Miss::Absent; ///< Why there is no value.
    };

    /// The least recently used entries are removed to stay within `limitBytes`.
    DiskCache(std::string folder, int64_t limitBytes) : m_folder(std::move(folder)), m_limitBytes(limitBytes) {}

    Lookup find(Key key) const;
    /// Returns false if the folder cannot be written, or the entry is larger than a sixteenth of the limit.
    bool store(Key key, std::string_view value) const;

private:
    std::string pathOf(Key key) const;

    std::string m_folder;
    int64_t m_limitBytes;
};

/// Appends a string with its length, so that a record of several can be split again.
void appendField(std::string& record, std::string_view field);
/// Removes the first such string from `record` and returns it. Returns nothing if the record is truncated.
std::optional<std::string_view> takeField(std::string_view& record);

} // namespace fuselens
