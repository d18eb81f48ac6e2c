// Where Fuselens's other programs and the user's Python are.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace fuselens {

/// The build tree and an installed tree have the same layout, and either can be moved.
struct Installation {
    std::filesystem::path window;
    std::filesystem::path layout;
    std::filesystem::path embeddedHost;
    std::filesystem::path hostScript;
    std::filesystem::path samples;

    static Installation under(const std::filesystem::path& prefix);
    /// Finds the tree that holds the running program.
    static Installation current();
};

/// A name with no slash is looked up on PATH.
std::optional<std::filesystem::path> findProgram(const std::string& name);

/// Returns `chosen` if it is given. Otherwise it tries the active virtual or conda environment's Python, the wheel's,
/// and then the first on PATH. Throws Error(Missing) when `chosen` is not a program.
std::optional<std::filesystem::path> findUserPython(const std::string& chosen);

} // namespace fuselens
