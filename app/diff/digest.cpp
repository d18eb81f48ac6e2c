#include "app/diff/digest.h"

#include "engine/report/json.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

/// Names, lines and the inputs' values are left out, since they do not change the kernels.
void addIdentity(const Case& source, Digest& digest) {
    Definition anonymous{.statements = source.definition.statements};
    for (Statement& statement : anonymous.statements) {
        statement.line = 0;
        ++digest.opCounts[statement.op];
    }
    digest.definitionHash = stableHash(toJson(anonymous));
    digest.inputsHash = stableHash(toJson(Case{.inputs = source.inputs}));
}

/// Names inputs and outputs by their place in the signature.
std::map<int, std::string> signatureNames(const FusionReport& fusion) {
    std::map<int, std::string> names;
    for (size_t id = 0; id < fusion.ops.size(); ++id)
        if (fusion.ops[id].name == "input")
            names.emplace(id, fmt::format("input {}", names.size()));
    for (size_t i = 0; i < fusion.outputs.size(); ++i)
        names.emplace(fusion.outputs[i].op, fmt::format("output {}", i));
    return names;
}

std::map<std::string, AccessDigest> narrowestAccesses(const FusionReport& fusion) {
    const std::map<int, std::string> names = signatureNames(fusion);
    std::map<std::string, AccessDigest> accesses;
    for (const SegmentReport& segment : fusion.segments) {
        for (const KernelReport& kernel : segment.kernels) {
            for (const AccessReport& access : kernel.accesses) {
                const OpReport& op = fusion.ops[access.op];
                const auto named = names.find(access.op);
                const std::string name =
                    named != names.end() ? named->second : op.name + " " + formatTensor(op.dtype, op.shape);
                const std::string kind = access.isStore ? "store of " : "load of ";
                const auto [entry, isNew] = accesses.try_emplace(kind + name);
                if (isNew || access.vectorWidth < entry->second.width)
                    entry->second = {access.vectorWidth, access.vectorBytes, access.limit,
                                     kind + nameOfOp(fusion, access.op)};
            }
        }
    }
    return accesses;
}

void addKernels(const Compilation& compilation, Digest& digest) {
    std::set<std::tuple<std::string, Dim3, Dim3>> launched;
    std::set<std::string> compiled;
    const auto add = [&](KernelDigest kernel) {
        if (launched.emplace(kernel.code, kernel.grid, kernel.block).second)
            digest.kernels.push_back(std::move(kernel));
    };
    for (const SegmentReport& segment : compilation.segments) {
        if (!segment.libraryCall.empty())
            add({segment.scheduler, digestOfCode(segment.libraryCall)});
        for (const KernelReport& kernel : segment.kernels) {
            const std::string code = digestOfCode(kernel);
            if (kernel.spillBytes && compiled.insert(code).second)
                digest.spillBytes = digest.spillBytes.value_or(0) + *kernel.spillBytes;
            add({segment.scheduler, code, kernel.grid, kernel.block, kernel.sharedBytes, kernel.registers});
        }
    }
}

void addCutsAndTimes(const FusionReport& fusion, const std::string& compiler, Digest& digest) {
    std::set<std::string> reasons;
    for (const CutReport& cut : compilationOf(fusion, compiler).cuts) {
        digest.cutBytes = cut.bytes == notKnown || digest.cutBytes == notKnown ? notKnown : digest.cutBytes + cut.bytes;
        if (!cut.reason.empty() && reasons.insert(withoutNumbers(cut.reason)).second)
            digest.cuts.push_back({cut.line, cut.reason});
    }
    if (const std::string key = timingKeyOf(compiler); fusion.timings.contains(key) && wasTimedHere(fusion, key))
        digest.samplesUs = fusion.timings.at(key).samplesUs;
}

Digest digestOfOther(const FusionReport& fusion, const std::string& compiler, const Digest& own) {
    const OtherCompilation& other = fusion.others.at(compiler);
    Digest digest{.launches = other.launches,
                  .compulsoryBytes = own.compulsoryBytes,
                  .copyUs = own.copyUs,
                  .hostMs = other.hostMs,
                  .environment = own.environment,
                  .compiler = compiler,
                  .failure = other.failure.substr(0, other.failure.find('\n'))};
    // Fuselens's own tools have no bearing on it.
    for (const char* key : {"fuselens", "math", "nvrtc"})
        digest.environment.erase(key);
    digest.environment[nameOfCompiler(compiler)] = other.version;
    addKernels(other, digest);
    digest.distinctKernels = static_cast<int>(digest.kernels.size());
    addCutsAndTimes(fusion, compiler, digest);
    if (other.check)
        for (const OutputCheck& output : other.check->outputs)
            if (!isRight(output.verdict) && digest.wrongResult.empty())
                digest.wrongResult = output.label + ", " + output.detail;
    return digest;
}

} // namespace

const Digest* Digest::other(const std::string& name) const {
    const auto found = std::ranges::find(others, name, &Digest::compiler);
    return found == others.end() ? nullptr : &*found;
}

std::string Digest::fact(const std::string& key) const {
    return factOf(environment, key);
}

Digest digestOf(const FusionReport& fusion, const std::map<std::string, std::string>& environment) {
    Digest digest{.launches = fusion.launches,
                  .distinctKernels = fusion.distinctKernels,
                  .compulsoryBytes = fusion.compulsoryBytes,
                  .accesses = narrowestAccesses(fusion),
                  .copyUs = medianUs(fusion, "copy"),
                  .hostMs = fusion.hostMs,
                  .compiles = fusion.compiles ? static_cast<int>(fusion.compiles->misses.size()) : 0,
                  .environment = environment};
    addIdentity(fusion.source, digest);
    addKernels(fusion, digest);
    addCutsAndTimes(fusion, ownCompiler, digest);
    for (const auto& [compiler, other] : fusion.others)
        digest.others.push_back(digestOfOther(fusion, compiler, digest));
    return digest;
}

std::string withoutNumbers(std::string_view text) {
    std::string rest(text);
    std::erase_if(rest, [](char character) { return character >= '0' && character <= '9'; });
    return rest;
}

} // namespace fuselens
