#include "engine/runtime/listings.h"

#include "engine/platform/process.h"
#include "engine/runtime/shared_library.h"

#include <unordered_map>

namespace fuselens {
namespace {

std::string disassemble(const std::string& cubin) {
    std::vector<std::string> programs;
    for (const std::string& toolkit : toolkitFolders())
        programs.push_back(toolkit + "/bin/nvdisasm");
    programs.emplace_back("nvdisasm");
    for (const std::string& program : programs) {
        if (auto result = runToEnd({program, "--print-code", "/dev/stdin"}, cubin); result && result->succeeded)
            return std::move(result->output);
    }
    return "";
}

} // namespace

bool addListings(std::vector<SegmentReport>& segments, int arch, KernelCompiler& compiler) {
    std::unordered_map<std::string_view, const KernelReport*> listed;
    bool complete = true;
    for (SegmentReport& segment : segments) {
        for (KernelReport& kernel : segment.kernels) {
            const auto compiled = compiler.compile(std::array{static_cast<const KernelReport*>(&kernel)}, arch).front();
            const auto [earlier, isFirst] = listed.emplace(kernel.source, &kernel);
            kernel.ptx = compiled->ptx;
            kernel.sass = isFirst ? disassemble(compiled->cubin) : earlier->second->sass;
            complete = complete && !kernel.sass.empty();
        }
    }
    return complete;
}

} // namespace fuselens
