// Whole files in and out. A failure is an Error(BadInput) that names the path and the system's reason.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace fuselens {

/// Refuses, unread, a file that is larger than a Report may be.
std::string readFile(const std::filesystem::path& path);
/// The same with the limit for a script.
std::string readScriptFile(const std::filesystem::path& path);
/// Makes the folder if need be. A regular file is replaced in one step, so a kill or a full disk leaves the old one.
void writeFile(const std::filesystem::path& path, std::string_view contents);

/// The leading parts that two paths share, by their text alone.
std::filesystem::path commonFolder(const std::filesystem::path& a, const std::filesystem::path& b);

enum class FileKind { Script, Report, Database };
/// Judged by the first bytes; a file named *.json or *.db is never taken for a script.
FileKind kindOfFile(const std::filesystem::path& path);

} // namespace fuselens
