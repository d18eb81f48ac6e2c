#include "engine/standalone/project.h"

#include "engine/report/kernel_names.h"
#include "engine/standalone/launcher_source.h"
#include "engine/standalone/manifest.h"
#include "engine/standalone/recording.h"
#include "resources/resource.h"

#include <fmt/core.h>

namespace fuselens {
namespace {

std::string filledIn(std::string text, const std::map<std::string, std::string>& values) {
    for (const auto& [mark, value] : values)
        for (size_t at = text.find(mark); at != std::string::npos; at = text.find(mark, at + value.size()))
            text.replace(at, mark.size(), value);
    return text;
}

} // namespace

ExportedFiles standaloneProject(const Case& source, const Graph& graph, const Plan& plan, const Target& target) {
    const Inventory inventory(plan);
    ReferenceRecording recording = recordReference(source, graph, plan, target);
    ExportedFiles files = {{"manifest.json", manifestOf(source, plan, inventory, target.arch, "cu")},
                           {"launcher.cpp", launcherSource(source, plan, inventory)},
                           {"reference.txt", std::move(recording.steps)},
                           {"reference.cu", std::move(recording.kernels)},
                           {"differences.cuh", std::string(resource("reference/differences.cuh"))},
                           {"flush_cache.cu", std::string(resource("profiler/flush_cache.cuh"))}};
    std::vector<std::string> fixed = {"README.md",   "main.cpp",      "launcher.h", "gpu.h",      "gpu.cpp",
                                      "reference.h", "reference.cpp", "timing.h",   "timing.cpp", "tensor_map.h"};
    if (inventory.callsLibrary)
        fixed.emplace_back("matmul.h");
    for (const std::string& name : fixed)
        files[name] = resource("standalone/" + name);

    std::string cubins;
    KernelNamer namer(plan.graph);
    for (const Inventory::Kernel& kernel : inventory.kernels) {
        KernelReport named = *kernel.report;
        namer.rename(named);
        files[kernel.path("cu")] = std::move(named.source);
        cubins += fmt::format("add_cubin({} ${{NVCC_FLAGS}})\n", kernel.path("cu"));
    }
    const char* const library = "target_link_libraries(fusion PRIVATE CUDA::cublasLt)\n";
    files["CMakeLists.txt"] = filledIn(std::string(resource("standalone/CMakeLists.txt.in")),
                                       {{"@ARCH@", inventory.archName(target.arch)},
                                        {"@LIBRARIES@", inventory.callsLibrary ? library : ""},
                                        {"@KERNELS@\n", cubins}});
    return files;
}

ExportedFiles compiledKernels(const Case& source, const Plan& plan, int arch, const std::string& format,
                              KernelCompiler& compiler) {
    const Inventory inventory(plan);
    ExportedFiles files = {{"manifest.json", manifestOf(source, plan, inventory, arch, format)}};
    for (const Inventory::Kernel& kernel : inventory.kernels) {
        const auto compiled = compiler.compile(std::array{kernel.report}, arch).front();
        files[kernel.path(format)] = format == "ptx" ? compiled->ptx : compiled->cubin;
    }
    return files;
}

} // namespace fuselens
