#include "engine/report/kernel_names.h"

#include "engine/ir/print.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace fuselens {
namespace {

/// A longer name would only push the code off the screen.
constexpr size_t longestIdentifier = 48;

/// C++'s keywords, and the lower-case macros of CUDA's compilers and headers. Each has a space on both sides.
constexpr std::string_view reservedWords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class compl"
    " concept const const_cast consteval constexpr constinit continue co_await co_return co_yield decltype default"
    " delete do double dynamic_cast else enum errno explicit export extern false float for friend goto if inline int"
    " linux long math_errhandling mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected"
    " public register reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast"
    " stderr stdin stdout struct switch template this thread_local throw true try typedef typeid typename typeof union"
    " unix unsigned using virtual void volatile wchar_t while xor xor_eq ";

bool isLower(char character) {
    return character >= 'a' && character <= 'z';
}

bool isUpper(char character) {
    return character >= 'A' && character <= 'Z';
}

bool isInWord(char character) {
    return isLower(character) || isUpper(character) || (character >= '0' && character <= '9') || character == '_';
}

/// Calls `visit` with each word of the text, and with each run of characters between two words.
void forEachPiece(std::string_view text, const auto& visit) {
    while (!text.empty()) {
        const bool isWord = isInWord(text[0]);
        const size_t length = std::ranges::find(text, !isWord, isInWord) - text.begin();
        visit(text.substr(0, length));
        text.remove_prefix(length);
    }
}

/// Spells a name in ASCII letters, digits and single underscores. It is empty if that cannot be done.
std::string identifierFor(std::string name) {
    if (name.starts_with('%'))
        name.replace(0, 1, "value");
    std::ranges::replace_if(name, [](char character) { return character == '#' || character == '.'; }, '_');
    const bool isSafe = !name.empty() && name.size() <= longestIdentifier && (isLower(name[0]) || isUpper(name[0])) &&
                        std::ranges::all_of(name, isInWord) && name.find("__") == std::string::npos;
    return isSafe ? name : "";
}

bool mayBeReserved(const std::string& identifier) {
    const bool looksLikeMacro = std::ranges::count_if(identifier, isUpper) > 1 || identifier.starts_with("cuda") ||
                                identifier.starts_with("L_") || identifier.starts_with("P_");
    return looksLikeMacro || reservedWords.find(" " + identifier + " ") != std::string_view::npos;
}

} // namespace

KernelNamer::KernelNamer(const Graph& graph) : m_names(nodeNames(graph)) {
    for (NodeId id = 0; id < graph.size(); ++id)
        if (scriptNameOf(graph, id).empty())
            m_names[id].clear();
}

void KernelNamer::rename(KernelReport& kernel) {
    const auto [entry, isNew] = m_codes.try_emplace(kernel.source);
    Code& code = entry->second;
    const std::string_view source = entry->first;
    size_t bodyStart = 0;
    for (int line = 0; line < kernel.helperLines; ++line)
        bodyStart = source.find('\n', bodyStart) + 1;
    if (isNew) {
        code.digest = digestOfCode(source);
        // A variable may hide any function of the helpers that the kernel does not call, but no word of the kernel.
        for (std::string_view rest = source.substr(bodyStart); !rest.empty();) {
            const std::string_view line = rest.substr(0, rest.find('\n'));
            bool isMember = false; // The `x` of `blockIdx.x` hides no variable.
            forEachPiece(line.substr(0, line.find("//")), [&](std::string_view piece) {
                if (!std::exchange(isMember, piece.ends_with('.')))
                    code.words.emplace(piece);
            });
            rest.remove_prefix(std::min(line.size() + 1, rest.size()));
        }
    }
    kernel.codeDigest = code.digest;

    std::vector<KernelVariable> variables = std::exchange(kernel.variables, {});
    std::ranges::stable_sort(variables, {}, &KernelVariable::line);
    // A numbered variable that gets a name frees its own, which a script may well use too.
    std::unordered_set<std::string> taken = code.words;
    for (const KernelVariable& variable : variables)
        taken.erase(variable.identifier);
    for (const KernelVariable& variable : variables)
        if (identifierFor(m_names.at(variable.op)).empty())
            taken.insert(variable.identifier);

    std::map<std::pair<std::string, int>, std::string> chosen;
    const auto nameFor = [&](const KernelVariable& variable) {
        std::string stem = identifierFor(m_names.at(variable.op));
        if (stem.empty())
            return variable.identifier;
        if (variable.line == 0)
            stem.insert(0, variable.identifier.starts_with("out") ? "out_" : "in_");
        const auto [name, isFirst] = chosen.try_emplace({variable.identifier, variable.op}, stem);
        if (!isFirst)
            return name->second;
        if (mayBeReserved(stem) || (code.words.contains(stem) && taken.contains(stem)))
            name->second += '_';
        for (int count = 2; !taken.insert(name->second).second; ++count)
            name->second = fmt::format("{}_v{}", stem, count);
        return name->second;
    };

    std::map<std::string, std::string, std::less<>> current;
    auto next = variables.begin();
    int line = kernel.helperLines + 1;
    kernel.source.resize(bodyStart);
    forEachPiece(source.substr(bodyStart), [&](std::string_view piece) {
        for (; next != variables.end() && next->line <= line; ++next)
            current[next->identifier] = nameFor(*next);
        const auto renamed = current.find(piece);
        kernel.source += renamed == current.end() ? piece : renamed->second;
        line += static_cast<int>(std::ranges::count(piece, '\n'));
    });
}

std::string stableHash(std::string_view text) {
    uint64_t hash = 0xCBF29CE484222325;
    for (const char byte : text)
        hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001B3;
    return fmt::format("{:016x}", hash);
}

std::string digestOfCode(std::string_view source) {
    std::string code;
    for (size_t i = 0; i < source.size(); ++i) {
        if (source.substr(i, 2) == "//")
            i = std::min(source.find('\n', i), source.size());
        else if (source[i] != ' ' && source[i] != '\n')
            code += source[i];
    }
    return stableHash(code);
}

std::string digestOfCode(const KernelReport& kernel) {
    return kernel.codeDigest.empty() ? digestOfCode(kernel.source) : kernel.codeDigest;
}

} // namespace fuselens
