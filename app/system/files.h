// Reads and writes whole files. A failure is an Error(BadInput) that names the path and the system's reason.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace fuselens {

/// Refuses, without reading it, a file that is larger than a Report may be.
std::string readFile(const std::filesystem::path& path);
/// Refuses, without reading it, a file that is larger than a script may be.
std::string readScriptFile(const std::filesystem::path& path);
std::string readHead(const std::filesystem::path& path, size_t maxBytes);

/// Whether the path names a pipe, a terminal or an open descriptor such as /dev/stdout, which hold nothing to replace.
bool isStream(const std::filesystem::path& path);
/// Follows symbolic links to the file that writing to `path` would change, which need not exist.
std::filesystem::path linkTarget(std::filesystem::path path);
/// Makes the folder if need be. A file keeps its mode and is replaced in one step, so a kill or a full disk leaves the
/// old one. For a path that the user named, call `writeOutput` instead.
void writeFile(const std::filesystem::path& path, std::string_view contents);

/// Returns the leading parts that two paths share, judged by their text alone.
std::filesystem::path commonFolder(const std::filesystem::path& a, const std::filesystem::path& b);
/// Ignores case, so that "MAIN.JSON" has the extension ".json".
bool hasExtension(const std::filesystem::path& path, const char* extension);

/// What FILE or FILE:FUNCTION names.
struct ScriptName {
    std::filesystem::path file;
    std::string function;
};
/// A file that has a colon in its own name is taken whole.
ScriptName splitScriptName(const std::filesystem::path& path);

enum class FileKind { Script, Report, Database };
/// Judges by the first bytes, but never takes a file named *.json or *.db for a script.
FileKind kindOfFile(const std::filesystem::path& path);
/// Returns true for a profiler's trace in Chrome's JSON format, compressed or not. A job opens it as it does a script.
bool isTrace(const std::filesystem::path& path);

} // namespace fuselens
