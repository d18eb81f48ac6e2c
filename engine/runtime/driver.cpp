#include "engine/runtime/driver.h"

#include "engine/platform/error.h"

#include <fmt/core.h>

namespace fuselens {

std::string Driver::describe(CUresult result) const {
    const char* name = nullptr;
    const char* text = nullptr;
    if (cuGetErrorName(result, &name) != CUDA_SUCCESS || cuGetErrorString(result, &text) != CUDA_SUCCESS)
        return fmt::format("CUDA error {}", static_cast<int>(result));
    return fmt::format("{} ({})", text, name);
}

void Driver::check(CUresult result, std::string_view action) const {
    if (result != CUDA_SUCCESS)
        throw Error(ErrorKind::Internal, fmt::format("could not {}: {}", action, describe(result)));
}

const Driver& driver() {
    static const Driver initialised = [] {
        Driver loaded;
        if (const CUresult result = loaded.cuInit(0); result != CUDA_SUCCESS)
            throw Error(ErrorKind::Missing, "the NVIDIA driver did not start: " + loaded.describe(result));
        return loaded;
    }();
    return initialised;
}

} // namespace fuselens
