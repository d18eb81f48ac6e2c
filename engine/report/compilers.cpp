#include "engine/report/compilers.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

struct KnownCompiler {
    std::string_view key;
    std::string_view name;
    std::string_view language = "CUDA";
    std::string_view howToRecord;
};

constexpr KnownCompiler knownCompilers[] = {
    {ownCompiler, "Fuselens"},
    {"nvfuser", "nvFuser", "CUDA",
     "Run `fuselens profile FILE --against nvfuser` where nvFuser is installed. Or run the script with "
     "NVFUSER_DUMP=segmented_fusion,segmenter_logging,cuda_kernel,launch_param and pass its output to --compare."},
    {"inductor", "Inductor", "Triton",
     "Run `fuselens profile FILE --against compile`, or `fuselens inspect FILE --against compile` with no GPU. Or run "
     "the model with TORCH_COMPILE_DEBUG=1 and pass its output_code.py to --compare."},
    {"torch_compile", "torch.compile"},
    {"script", "your script"}};

/// Looks up the part of a key before any colon. An unknown key is its own name.
KnownCompiler knownCompilerOf(std::string_view key) {
    const std::string_view kind = key.substr(0, key.find(':'));
    const auto* const found = std::ranges::find(knownCompilers, kind, &KnownCompiler::key);
    return found == std::end(knownCompilers) ? KnownCompiler{kind, kind} : *found;
}

} // namespace

bool isPlanned(const FusionReport& fusion) {
    // A dump that is opened alone brings ops, but no plan of Fuselens's.
    return !fusion.segments.empty() || fusion.hostMs.contains("segment") ||
           (!fusion.ops.empty() && fusion.others.empty());
}

bool isOnlyDump(const FusionReport& fusion) {
    return fusion.source.definition.statements.empty() && !fusion.others.empty() && !isPlanned(fusion);
}

std::vector<std::string> compilersOf(const FusionReport& fusion) {
    std::vector<std::string> compilers;
    compilers.reserve(fusion.others.size() + 1);
    for (const auto& [compiler, other] : fusion.others)
        compilers.push_back(compiler);
    std::ranges::stable_sort(compilers, {}, [](const std::string& compiler) {
        return std::ranges::find(runnableCompilers, knownCompilerOf(compiler).key);
    });
    if (isPlanned(fusion))
        compilers.insert(compilers.begin(), ownCompiler);
    return compilers;
}

const Compilation& compilationOf(const FusionReport& fusion, const std::string& compiler) {
    static const Compilation empty;
    if (const OtherCompilation* other = findOther(fusion, compiler))
        return *other;
    if (compiler == ownCompiler)
        return fusion;
    return empty;
}

const OtherCompilation* findOther(const FusionReport& fusion, const std::string& compiler) {
    const auto found = fusion.others.find(compiler);
    return found == fusion.others.end() ? nullptr : &found->second;
}

std::string compilerOfPeer(const std::string& peer) {
    return peer == "compile" ? "inductor" : peer;
}

std::string timingKeyOf(const std::string& compiler) {
    return compiler == "inductor" ? "torch_compile" : compiler;
}

std::string compilerOfTiming(const std::string& timingKey) {
    return timingKey == "torch_compile" ? "inductor" : timingKey;
}

std::string nameOfCompiler(std::string_view key) {
    const KnownCompiler known = knownCompilerOf(key);
    const size_t colon = key.find(':');
    return colon == std::string_view::npos ? std::string(known.name)
                                           : fmt::format("{} ({})", known.name, key.substr(colon + 1));
}

std::string labelOfCompiler(std::string_view key) {
    return key == "eager" ? "op-by-op replay" : nameOfCompiler(key);
}

std::string labelOfTiming(const FusionReport& fusion, std::string_view key) {
    // The kernels that torch.compile runs go by Inductor's name, as they do in the Overview and on the switch.
    const std::string compiler = compilerOfTiming(std::string(key));
    return fusion.source.pytorchCalls.empty() ? labelOfCompiler(compiler) : nameOfCompiler(compiler);
}

std::string_view languageOf(std::string_view compiler) {
    return knownCompilerOf(compiler).language;
}

std::string_view howToRecord(std::string_view compiler) {
    return knownCompilerOf(compiler).howToRecord;
}

} // namespace fuselens
