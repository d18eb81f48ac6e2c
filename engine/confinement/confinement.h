// Takes from a process, for good, the means to change anything outside one folder and to read what it does not need.
// The reader does this to itself before it runs a stranger's script. docs/safety.md states what that protects.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace fuselens {

/// The most that the scratch folder may hold, and so any one file in it.
constexpr int64_t maxScratchBytes = int64_t{1} << 30;

/// Each path stands for all that lies below it. One that does not exist is passed over.
struct FileAccess {
    std::string scratchFolder;         ///< The only place where files can be changed.
    std::vector<std::string> readable; ///< Files can be read here, and folders listed.
    std::vector<std::string> listable; ///< Folders can only be listed here.
};

/// Says why this system cannot keep a script from writing and from the network, as the end of a sentence. Gives nothing
/// if it can.
std::optional<std::string> whyNoConfinement();
/// Says likewise why it cannot limit what a script reads.
std::optional<std::string> whyNoReadLimits();
/// The message for a script that was not run, given the reason from `whyNoConfinement`.
std::string describeUnconfined(const std::string& reason);

/// Applies all that the system has, and throws an Error if any of that fails. Without Landlock, no file can be opened
/// for writing at all. Threads that exist already would escape, so there must be none.
void confine(const FileAccess& access);

/// Lets the address space grow by no more than `bytes` from its present size.
void limitMemoryGrowth(int64_t bytes);

} // namespace fuselens
