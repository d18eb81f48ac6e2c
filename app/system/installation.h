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
    /// The tree that holds the running program.
    static Installation current();
};

/// A name with no slash is looked up on PATH.
std::optional<std::filesystem::path> findProgram(const std::string& name);

/// `chosen` if it is given, else the active virtual or conda environment's, else the wheel's, else the first on PATH.
/// Throws Error(Missing) when `chosen` is no program.
std::optional<std::filesystem::path> findUserPython(const std::string& chosen);

} // namespace fuselens
