// What a comparison needs to know of one fusion, small enough to keep for thousands and to commit.
#pragma once

#include "engine/report/kernel_names.h"

namespace fuselens {

struct KernelDigest {
    std::string scheduler;
    std::string code; ///< A hash of the source without its comments.
    Dim3 grid = {1, 1, 1};
    Dim3 block = {1, 1, 1};
    int64_t sharedBytes = 0;
    std::optional<int> registers;
    bool operator==(const KernelDigest&) const = default;
};

struct CutDigest {
    int line = 0;
    std::string reason;
    bool operator==(const CutDigest&) const = default;
};

struct AccessDigest {
    int width = 1;
    int bytes = 0;
    std::string limit;
    std::string title; ///< "load of T3". Neither it nor the limit is stored.
    bool operator==(const AccessDigest&) const = default;
};

struct Digest {
    // These three recognise a fusion after it has moved in its script. A baseline from version 0.1.0 lacks them.
    std::string definitionHash;
    std::string inputsHash;
    std::map<std::string, int> opCounts;

    int launches = 0;
    int distinctKernels = 0;
    int64_t cutBytes = 0; ///< It is notKnown if another compiler's dump leaves out the size of a cut.
    int64_t compulsoryBytes = 0;
    std::optional<int64_t> spillBytes; ///< The sum over the distinct kernels, if they were compiled.
    std::vector<KernelDigest> kernels; ///< Each distinct kernel or library call is listed once.
    std::vector<CutDigest> cuts;       ///< The first cut for each reason.
    /// The narrowest access under each key. A key, such as "load of input 0", counts only the tensors that are read,
    /// and survives edits to the script.
    std::map<std::string, AccessDigest> accesses;
    std::vector<double> samplesUs;
    std::optional<double> copyUs;
    std::map<std::string, double> hostMs;
    int compiles = 0; ///< Kernels that no cache held.
    std::map<std::string, std::string> environment;
    /// Each other compiler has a Digest of its own, without the three fields that recognise the fusion.
    std::vector<Digest> others;
    // The rest is set only for another compiler.
    std::string compiler;
    std::string failure;     ///< The first line of its crash, time-out or refusal.
    std::string wrongResult; ///< Names its first wrong output and element.
    bool operator==(const Digest&) const = default;

    /// Returns null if the fusion lacks that compiler.
    const Digest* other(const std::string& name) const;

    /// Returns the environment's entry, or an empty string if it has none.
    std::string fact(const std::string& key) const;
};

/// One script's fusions, by the keys of `fusionKeys`.
using ScriptDigests = std::map<std::string, Digest>;

Digest digestOf(const FusionReport& fusion, const std::map<std::string, std::string>& environment);

/// Returns the text without its digits, so that a reason or an op reads the same after an edit has renumbered things.
std::string withoutNumbers(std::string_view text);

} // namespace fuselens
