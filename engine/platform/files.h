// Whole files and temporary folders.
#pragma once

#include "engine/platform/interruption.h"

#include <optional>
#include <string>
#include <string_view>

namespace fuselens {

/// Returns nothing when the file cannot be read.
std::optional<std::string> readWholeFile(const std::string& path);
/// Returns false when the file cannot be written.
bool writeWholeFile(const std::string& path, std::string_view contents);

/// Gives the owner full access to a folder. A script can make one that its owner may not list, which would hide what
/// is in it and outlast its removal. Anything but a folder is left alone.
void makeListable(const std::string& path);

/// A new private folder. It is removed with its contents on destruction, or when a signal ends the program.
class ScratchFolder {
public:
    /// Throws Error(Missing) when no temporary folder can be made.
    ScratchFolder();
    ~ScratchFolder();

    const std::string& path() const { return m_path; }
    std::string file(std::string_view name) const { return m_path + "/" + std::string(name); }

private:
    std::string m_path;
    InterruptHook m_removal;
};

} // namespace fuselens
