// Reports which of NVIDIA's components a runner in this process would find.
#include "importers/binding/functions.h"

#include "engine/platform/error.h"
#include "engine/runtime/cuda_device.h"
#include "engine/runtime/listings.h"
#include "engine/runtime/nvrtc.h"
#include "engine/runtime/shared_library.h"
#include "engine/runtime/targets.h"
#include "importers/binding/conversions.h"

#include <fmt/core.h>

#include <array>

namespace fuselens {
namespace {

struct Part {
    std::string_view name;
    std::string (*describe)();
    std::string_view advice; ///< It is appended to the Error's message.
};

std::string describeDriver() {
    const std::string path = SharedLibrary::driver().path();
    return fmt::format("for CUDA {}, {}", driverCudaVersion().value_or(CudaVersion()).text(), path);
}

std::string describeGpu() {
    KernelCompiler compiler("");
    const CudaDevice device(compiler);
    return fmt::format("{}, {}", device.name(), archName(device.target().arch));
}

std::string describeLibrary(std::string_view name, std::string_view wheel) {
    const SharedLibrary library = SharedLibrary::cuda(name, wheel);
    library.requireDriverSupport();
    return library.path();
}

constexpr std::array<Part, 6> parts = {{
    {"driver", describeDriver, ". Only running on a GPU needs it: install NVIDIA's driver for CUDA 12 or later"},
    {"GPU", describeGpu, ". `inspect` and `check --device cpu` need none, and --host uses another machine's"},
    {"NVRTC", [] { return nvrtcVersionText() + ", " + describeLibrary("nvrtc", "nvidia-cuda-nvrtc"); }, ""},
    {"CUPTI", [] { return describeLibrary("cupti", "nvidia-cuda-cupti"); }, ". Only timing needs it"},
    {"cuBLASLt", [] { return describeLibrary("cublasLt", "nvidia-cublas"); }, ". Only large matrix products need it"},
    {"nvdisasm", findDisassembler, ". Only SASS listings need it"},
}};

Object listCudaParts(Arguments) {
    return makeList(parts, [](const Part& part) {
        try {
            return makeTuple({toPython(part.name), toPython(true), toPython(part.describe())});
        } catch (const Error& error) {
            return makeTuple({toPython(part.name), toPython(false), toPython(error.what() + std::string(part.advice))});
        }
    });
}

Object describeDriverVersion(Arguments) {
    const std::optional<CudaVersion> version = driverCudaVersion();
    return version ? toPython(version->text()) : Object::none();
}

} // namespace

PyMethodDef* surveyingFunctions() {
    static PyMethodDef functions[] = {moduleFunction<listCudaParts, 0>("cuda_parts"),
                                      moduleFunction<describeDriverVersion, 0>("driver_cuda_version"),
                                      {}};
    return functions;
}

} // namespace fuselens
