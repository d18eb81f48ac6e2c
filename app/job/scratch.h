// The one folder in which a reader may write. It is private, and goes with this object.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace fuselens {

class ReaderScratch {
public:
    /// Throws Error(Missing) when no temporary folder can be made.
    ReaderScratch();
    ~ReaderScratch();
    ReaderScratch(const ReaderScratch&) = delete;
    ReaderScratch& operator=(const ReaderScratch&) = delete;

    const std::filesystem::path& path() const { return m_path; }
    /// What the script has done, if it has put more here than it may.
    std::optional<std::string> excess() const;

private:
    std::filesystem::path m_path;
};

} // namespace fuselens
