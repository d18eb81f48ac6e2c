// Whole files, temporary folders and other programs.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fuselens {

/// Nothing when it cannot be read.
std::optional<std::string> readWholeFile(const std::string& path);
/// False when it cannot be written.
bool writeWholeFile(const std::string& path, std::string_view contents);

/// A new private folder, removed with its contents on destruction.
class ScratchFolder {
public:
    ScratchFolder();
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;
    ~ScratchFolder();

    const std::string& path() const { return m_path; }
    std::string file(std::string_view name) const { return m_path + "/" + std::string(name); }

private:
    std::string m_path;
};

struct ProgramResult {
    bool succeeded = false;
    std::string output; ///< Standard output and standard error, together.
};

/// Runs a program from PATH with no shell, and waits for it. Nothing when it cannot be started.
std::optional<ProgramResult> runToEnd(const std::vector<std::string>& command);

} // namespace fuselens
