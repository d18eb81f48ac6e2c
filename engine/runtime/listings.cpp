#include "engine/runtime/listings.h"

#include "engine/platform/error.h"
#include "engine/platform/process.h"
#include "engine/report/listing_lines.h"
#include "engine/runtime/nvrtc.h"
#include "engine/runtime/shared_library.h"

#include <cstdio>
#include <sstream>
#include <unordered_map>

namespace fuselens {
namespace {

std::vector<std::string> linesOfText(const std::string& text) {
    std::vector<std::string> lines;
    std::istringstream stream(text);
    for (std::string line; std::getline(stream, line);)
        lines.push_back(std::move(line));
    return lines;
}

/// Replaces a compiler's line information with marks. `readLocation` gives the line of CUDA that a line of the listing
/// announces, or nothing for any other line.
std::string withMarks(const std::string& listing, const std::string& source,
                      const std::function<std::optional<int>(const std::string&)>& readLocation) {
    const std::vector<std::string> cuda = linesOfText(source);
    std::string marked;
    int announced = 0;
    int shown = 0;
    for (const std::string& line : linesOfText(listing)) {
        if (const std::optional<int> location = readLocation(line)) {
            announced = *location;
            continue;
        }
        if (announced != shown && !line.empty() && announced >= 1 && announced <= std::ssize(cuda)) {
            marked += listingMark(announced, cuda[announced - 1]);
            shown = announced;
        }
        marked += line + "\n";
    }
    return marked;
}

/// A `.loc` in an inlined helper names the place of its call, which an earlier `.loc` has described in turn.
std::string markedPtx(const std::string& ptx, const std::string& source) {
    std::map<std::pair<int, int>, int> outermostLines;
    const std::string withoutDebugSections = ptx.substr(0, ptx.rfind("\n\t.file\t"));
    return withMarks(withoutDebugSections, source, [&](const std::string& text) -> std::optional<int> {
        std::pair<int, int> place;
        std::pair<int, int> call;
        const int fields = std::sscanf(text.c_str(), " .loc %*d %d %d, function_name %*s inlined_at %*d %d %d",
                                       &place.first, &place.second, &call.first, &call.second);
        if (fields < 2)
            return std::nullopt;
        const int outermost = fields == 2 ? place.first : outermostLines.emplace(call, call.first).first->second;
        return outermostLines[place] = outermost;
    });
}

/// nvdisasm lists an instruction's inlined calls from the inside out, so the last line named is the kernel's own.
std::string markedSass(const std::string& sass, const std::string& source) {
    return withMarks(sass, source, [](const std::string& text) -> std::optional<int> {
        if (!text.starts_with("\t//## File "))
            return std::nullopt;
        return std::atoi(text.c_str() + text.rfind(' '));
    });
}

std::optional<std::string> firstDisassembler() {
    std::vector<std::string> programs = cudaPrograms("nvdisasm");
    programs.emplace_back("nvdisasm");
    for (const std::string& program : programs)
        if (const auto result = runToEnd({program, "--version"}); result && result->succeeded)
            return program;
    return std::nullopt;
}

} // namespace

std::string findDisassembler() {
    if (std::optional<std::string> program = firstDisassembler())
        return std::move(*program);
    throw Error(ErrorKind::Missing, "nvdisasm was not found. Install the CUDA toolkit, or run `pip install "
                                    "nvidia-cuda-nvdisasm` in the active Python environment");
}

bool addListings(std::vector<SegmentReport>& segments, int arch) {
    const std::optional<std::string> disassembler = firstDisassembler();
    std::unordered_map<std::string_view, const KernelReport*> listed;
    bool complete = true;
    for (SegmentReport& segment : segments) {
        for (KernelReport& kernel : segment.kernels) {
            if (const auto [earlier, isFirst] = listed.emplace(kernel.source, &kernel); !isFirst) {
                kernel.ptx = earlier->second->ptx;
                kernel.sass = earlier->second->sass;
                continue;
            }
            const CompiledKernel compiled = compileWithNvrtc(kernel.name, kernel.source, arch, LineInformation::Kept);
            kernel.ptx = markedPtx(compiled.ptx, kernel.source);
            const auto result =
                disassembler ? runToEnd({*disassembler, "--print-code", "--print-line-info-inline", "/dev/stdin"},
                                        compiled.cubin)
                             : std::nullopt;
            kernel.sass = result && result->succeeded ? markedSass(result->output, kernel.source) : "";
            complete = complete && !kernel.sass.empty();
        }
    }
    return complete;
}

} // namespace fuselens
