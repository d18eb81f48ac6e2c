#include "engine/runtime/index_fault.h"

#include <fmt/core.h>

namespace fuselens {

Error IndexFault::error() const {
    const int opLine = static_cast<int>(line);
    return {ErrorKind::BadInput,
            fmt::format("index {} is out of range for an axis of size {}, in {}", index, uint64_t{size},
                        opLine > 0 ? fmt::format("the op at line {}", opLine) : "a gather or a scatter"),
            opLine};
}

} // namespace fuselens
