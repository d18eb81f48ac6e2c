// A bounded cache of byte strings in a folder, which any number of processes may share without locks.
// An entry appears by an atomic rename and holds its whole key and a checksum, so a reader gets the right value or
// none. Trouble with the disk only ever costs a miss.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fuselens {

class DiskCache {
public:
    /// A source, say, and the settings that it was compiled with.
    struct Key {
        std::string_view subject;
        std::string_view variant;
    };

    enum class Miss { Absent, OtherVariant, Damaged };
    struct Lookup {
        std::optional<std::string> value;
        Miss miss = Miss::Absent; ///< Why there is no value.
    };

    /// The entries used longest ago are removed to keep within `limitBytes`.
    DiskCache(std::string folder, int64_t limitBytes) : m_folder(std::move(folder)), m_limitBytes(limitBytes) {}

    Lookup find(Key key) const;
    /// False when it was not stored: the folder cannot be written, or the entry is over a sixteenth of the limit.
    bool store(Key key, std::string_view value) const;

private:
    std::string pathOf(Key key) const;

    std::string m_folder;
    int64_t m_limitBytes;
};

/// Appends a string with its length, so that several can be told apart again.
void appendField(std::string& record, std::string_view field);
/// Takes the first such string off `record`; nothing when it is cut short.
std::optional<std::string_view> takeField(std::string_view& record);

} // namespace fuselens
