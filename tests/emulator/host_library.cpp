#include "tests/emulator/host_library.h"

#include "engine/platform/error.h"
#include "engine/platform/files.h"
#include "engine/platform/process.h"
#include "engine/runtime/disk_cache.h"

#include <fmt/core.h>

namespace fuselens::emulator {
namespace {

constexpr int64_t cacheBytes = int64_t{1} << 30;

std::vector<std::string> compilerCommand(Contraction contraction) {
    // clang-format off
    std::vector<std::string> command = {FUSELENS_HOST_COMPILER, "-std=c++17", "-g1", "-w", "-pipe", "-shared", "-fPIC",
        "-nostdlib", "-fvisibility=hidden", "-fno-exceptions", "-fno-rtti", "-fno-strict-aliasing"};
    if (contraction == Contraction::Eager) {
        // Only an optimiser contracts across statements, and the sanitizers would stand in its way.
        command.insert(command.end(), {"-O2", "-ffp-contract=fast"});
#ifdef __x86_64__
        command.emplace_back("-mfma");
#endif
        return command;
    }
    command.insert(command.end(), {"-O0", "-ffp-contract=off",
        // Local arrays are guarded by the `bounds` check; AddressSanitizer's way would need to know of every fiber.
        "-fsanitize=address,alignment,bounds,shift,signed-integer-overflow,integer-divide-by-zero,bool,return",
        "-fno-sanitize-recover=all", "-fno-sanitize-address-use-after-scope", "--param=asan-stack=0",
        "--param=asan-globals=0", "--param=asan-instrumentation-with-call-threshold=0"});
    // clang-format on
    return command;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
    for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
        text.replace(at, from.size(), to);
    return text;
}

/// The only two changes made to a source: kernels may share a name, and each block has its own shared memory.
std::string forHost(std::string_view source) {
    std::string text = replaced(std::string(source), "extern \"C\" __global__", "static");
    for (const int alignment : {16, 1024})
        text = replaced(text, fmt::format("extern __shared__ __align__({}) unsigned char shared[];", alignment),
                        "unsigned char* const shared = emulatedShared();");
    return text;
}

size_t lengthOfHelpers(const KernelReport& kernel) {
    size_t length = 0;
    for (int line = 0; line < kernel.helperLines; ++line) {
        length = kernel.source.find('\n', length) + 1;
        ensure(length != 0, "a kernel's source holds its helper lines");
    }
    return length;
}

std::string emulatorFile(const std::string& name) {
    return fmt::format("#line 1 \"{}\"\n{}", name, readWholeFile(FUSELENS_EMULATOR_SOURCES "/" + name).value());
}

/// Kernels that open with the same helpers share them, so that each helper is compiled once.
std::string translationUnit(std::span<const KernelReport* const> kernels) {
    static const std::string prelude = emulatorFile("host/intrinsics.h") + emulatorFile("prelude.cuh");
    std::string unit = prelude;
    std::string entries;
    std::map<std::string_view, size_t> helperGroups;
    for (size_t i = 0; i < kernels.size(); ++i) {
        const KernelReport& kernel = *kernels[i];
        const std::string_view source = kernel.source;
        const std::string_view helpers = source.substr(0, lengthOfHelpers(kernel));
        const auto [group, isNew] = helperGroups.emplace(helpers, i);
        if (isNew)
            unit += fmt::format("namespace helpers{} {{ EMULATED_OVERLOADS\n#line 1 \"helpers.cu\"\n{}\n}}\n", i,
                                forHost(helpers));
        const std::string space = fmt::format("helpers{}::kernel{}", group->second, i);
        unit += fmt::format("namespace {} {{\n#line {} \"{}.cu\"\n{}\n}}\n", space, kernel.helperLines + 1, kernel.name,
                            forHost(source.substr(helpers.size())));
        entries += fmt::format("    emulatedEntry<{0}::{1}>({0}::{1}),\n", space, kernel.name);
    }
    return unit + "#line 1 \"entries\"\n[[gnu::visibility(\"default\")]] EmulatedKernel emulatedKernels[] = {\n" +
           entries + "};\n";
}

} // namespace

void buildHostLibrary(std::span<const KernelReport* const> kernels, Contraction contraction, const std::string& path) {
    const std::string unit = translationUnit(kernels);
    std::vector<std::string> command = compilerCommand(contraction);
    std::string settings = __VERSION__;
    for (const std::string& word : command)
        settings += " " + word;

    const DiskCache cache(FUSELENS_EMULATOR_CACHE, cacheBytes);
    if (const auto library = cache.find({unit, settings}).value) {
        ensure(writeWholeFile(path, *library), "the temporary folder can be written");
        return;
    }
    ensure(writeWholeFile(path + ".cpp", unit), "the temporary folder can be written");
    command.insert(command.end(), {path + ".cpp", "-o", path});
    const auto result = runToEnd(command);
    if (!result || !result->succeeded)
        throw Error(ErrorKind::Internal,
                    "the host compiler refused a kernel:\n" + (result ? result->output.substr(0, 6000) : command[0]));
    cache.store({unit, settings}, readWholeFile(path).value());
}

} // namespace fuselens::emulator
