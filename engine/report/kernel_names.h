// A kernel is generated, compiled and cached with numbered variables, so that equal layers have equal source. People
// read it with the script's names, which changes neither its lines nor its machine code.
#pragma once

#include "engine/report/report.h"

#include <unordered_map>
#include <unordered_set>

namespace fuselens {

class Graph;

class KernelNamer {
public:
    explicit KernelNamer(const Graph& graph);

    /// Renames the variables, and sets `codeDigest`. A variable keeps its number if the name has no safe spelling.
    void rename(KernelReport& kernel);

private:
    struct Code {
        std::string digest;
        std::unordered_set<std::string> words;
    };

    std::vector<std::string> m_names;              ///< By node. It is empty where the script has none.
    std::unordered_map<std::string, Code> m_codes; ///< By numbered source.
};

/// Returns the FNV-1a hash of the text, which unlike std::hash is the same in every build.
std::string stableHash(std::string_view text);
/// Hashes source without its comments and spaces.
std::string digestOfCode(std::string_view source);
/// Is equal for kernels that differ only in their comments and in the script's names.
std::string digestOfCode(const KernelReport& kernel);

} // namespace fuselens
