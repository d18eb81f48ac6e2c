// The two kernel facilities that confinement is made of. Each needs the no_new_privs attribute, and is inherited.
#pragma once

#include "engine/confinement/confinement.h"

#include <string_view>

namespace fuselens {

/// Gives the version of Landlock's interface, or 0 where there is none.
int landlockVersion();
/// Allows reading only where `access` says, and changes only to /dev/null and to the scratch folder's plain files.
void restrictFiles(const FileAccess& access);

/// A seccomp filter cannot see paths, so without Landlock it must refuse every change.
enum class FileChanges { LeftToLandlock, Refused };

bool hasSeccomp();
/// Fails every system call but those of a lone process that computes and uses files. That covers what Landlock does
/// not, or not in every version: sockets, new processes, signals, truncation, and a file's mode, owner and times.
void restrictSystemCalls(FileChanges changes);

/// Throws an internal Error, with errno's reason, unless the step `succeeded`.
void requireStep(bool succeeded, std::string_view step);

} // namespace fuselens
