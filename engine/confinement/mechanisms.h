// The two kernel facilities that confinement is made of. Each needs the no_new_privs attribute, and is inherited.
#pragma once

#include <string>
#include <string_view>

namespace fuselens {

/// The version of Landlock's interface; 0 where there is none.
int landlockVersion();
/// Leaves reading as it is, and allows changes only to plain files and folders below `folder`, and to /dev/null.
void restrictWritesTo(const std::string& folder);

bool hasSeccomp();
/// Fails every system call but those of a lone process that computes and uses files. That covers what Landlock does
/// not, or not in every version: sockets, new processes, signals, truncation, and a file's mode, owner and times.
void restrictSystemCalls();

/// Throws an internal Error, with errno's reason, unless the step `succeeded`.
void requireStep(bool succeeded, std::string_view step);

} // namespace fuselens
