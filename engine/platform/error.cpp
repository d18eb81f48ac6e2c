#include "engine/platform/error.h"

#include <fmt/core.h>

namespace fuselens {

void ensure(bool holds, std::string_view invariant, std::source_location where) {
    if (holds)
        return;
    std::string_view file = where.file_name();
    file.remove_prefix(file.rfind('/') + 1);
    throw Error(ErrorKind::Internal, fmt::format("internal error: expected {} ({}:{})", invariant, file, where.line()));
}

} // namespace fuselens
