// Takes from a process, for good, the means to change anything outside one folder. The reader does this to itself
// before it runs a stranger's script. docs/safety.md states what that does and does not protect.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace fuselens {

/// The most that the scratch folder may hold, and so any one file in it.
constexpr int64_t mostScratchBytes = int64_t{1} << 30;

/// What this system lacks, as the end of a sentence; nothing when it can confine in full.
std::optional<std::string> whyNoConfinement();

/// Applies all that the system has, and throws an Error if any of that fails. Threads that exist already would escape,
/// so there must be none.
void confine(const std::string& scratchFolder);

/// Lets the address space grow by no more than `bytes` from its present size.
void limitMemoryGrowth(int64_t bytes);

} // namespace fuselens
