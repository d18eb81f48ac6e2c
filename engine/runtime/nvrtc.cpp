#include "engine/runtime/nvrtc.h"

#include "engine/platform/error.h"
#include "engine/runtime/shared_library.h"
#include "engine/runtime/targets.h"

#include <fmt/core.h>
#include <nvrtc.h>

#include <algorithm>
#include <sys/stat.h>

namespace fuselens {
namespace {

struct Nvrtc {
    SharedLibrary library = SharedLibrary::cuda("nvrtc", "nvidia-cuda-nvrtc");
    FUSELENS_IMPORT(nvrtcVersion);
    FUSELENS_IMPORT(nvrtcGetErrorString);
    FUSELENS_IMPORT(nvrtcGetNumSupportedArchs);
    FUSELENS_IMPORT(nvrtcGetSupportedArchs);
    FUSELENS_IMPORT(nvrtcCreateProgram);
    FUSELENS_IMPORT(nvrtcDestroyProgram);
    FUSELENS_IMPORT(nvrtcCompileProgram);
    FUSELENS_IMPORT(nvrtcGetProgramLogSize);
    FUSELENS_IMPORT(nvrtcGetProgramLog);
    FUSELENS_IMPORT(nvrtcGetCUBINSize);
    FUSELENS_IMPORT(nvrtcGetCUBIN);
    FUSELENS_IMPORT(nvrtcGetPTXSize);
    FUSELENS_IMPORT(nvrtcGetPTX);
};

const Nvrtc& nvrtc() {
    static const Nvrtc loaded;
    return loaded;
}

void check(nvrtcResult result) {
    if (result != NVRTC_SUCCESS)
        throw Error(ErrorKind::Internal, fmt::format("NVRTC failed: {}", nvrtc().nvrtcGetErrorString(result)));
}

std::pair<int, int> version() {
    std::pair<int, int> numbers;
    check(nvrtc().nvrtcVersion(&numbers.first, &numbers.second));
    return numbers;
}

void requireSupport(int arch) {
    int count = 0;
    check(nvrtc().nvrtcGetNumSupportedArchs(&count));
    std::vector<int> supported(count);
    check(nvrtc().nvrtcGetSupportedArchs(supported.data()));
    if (std::find(supported.begin(), supported.end(), arch) == supported.end())
        throw Error(ErrorKind::Missing, fmt::format("NVRTC {} ({}) cannot compile for {}. Install a newer CUDA toolkit",
                                                    nvrtcVersionText(), nvrtc().library.path(), archName(arch)));
}

std::vector<std::string> optionsFor(const std::string& arch) {
    std::vector<std::string> options = {"--gpu-architecture=" + arch, "--std=c++17", "--ptxas-options=-v"};
    // Textures and the device run-time are not used, and their declarations take time to parse.
    if (version() >= std::pair(12, 4))
        options.emplace_back("--minimal");
    // A hit in NVRTC's own cache prints no ptxas log, which is where the register count comes from.
    if (version() >= std::pair(12, 9))
        options.emplace_back("--no-cache");
    return options;
}

class Program {
public:
    Program(const std::string& name, const std::string& source) {
        check(nvrtc().nvrtcCreateProgram(&m_handle, source.c_str(), (name + ".cu").c_str(), 0, nullptr, nullptr));
    }
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;
    ~Program() { nvrtc().nvrtcDestroyProgram(&m_handle); }

    bool compile(const std::vector<std::string>& options) {
        std::vector<const char*> words;
        words.reserve(options.size());
        for (const std::string& option : options)
            words.push_back(option.c_str());
        return nvrtc().nvrtcCompileProgram(m_handle, static_cast<int>(words.size()), words.data()) == NVRTC_SUCCESS;
    }

    std::string cubin() const { return fetch(nvrtc().nvrtcGetCUBINSize, nvrtc().nvrtcGetCUBIN); }
    std::string ptx() const { return untilNull(fetch(nvrtc().nvrtcGetPTXSize, nvrtc().nvrtcGetPTX)); }
    std::string log() const { return untilNull(fetch(nvrtc().nvrtcGetProgramLogSize, nvrtc().nvrtcGetProgramLog)); }

private:
    static std::string untilNull(const std::string& text) { return text.substr(0, text.find('\0')); }

    std::string fetch(decltype(Nvrtc::nvrtcGetPTXSize) getSize, decltype(Nvrtc::nvrtcGetPTX) get) const {
        size_t size = 0;
        check(getSize(m_handle, &size));
        std::string bytes(size, '\0');
        check(get(m_handle, bytes.data()));
        return bytes;
    }

    nvrtcProgram m_handle = nullptr;
};

/// Adds up the numbers that precede `unit` in ptxas's log, as in "24 bytes spill stores".
int64_t totalOf(const std::string& log, std::string_view unit) {
    int64_t total = 0;
    for (size_t end = log.find(unit); end != std::string::npos; end = log.find(unit, end + 1))
        total += std::strtoll(log.c_str() + log.rfind(' ', end - 1) + 1, nullptr, 10);
    return total;
}

} // namespace

std::string nvrtcVersionText() {
    return fmt::format("{}.{}", version().first, version().second);
}

std::string nvrtcSettings(int arch) {
    // NVRTC does not report its patch level, so the size of its file stands in for that.
    struct stat file{};
    stat(nvrtc().library.path().c_str(), &file);
    std::string settings = fmt::format("NVRTC {} of {} bytes", nvrtcVersionText(), file.st_size);
    for (const std::string& option : optionsFor(archName(arch)))
        settings += " " + option;
    return settings;
}

CompiledKernel compileWithNvrtc(const std::string& name, const std::string& source, int arch, LineInformation lines) {
    requireSupport(arch);
    Program program(name, source);
    std::vector<std::string> options = optionsFor(archNameFor(source, arch));
    if (lines == LineInformation::Kept)
        options.emplace_back("--generate-line-info");
    const bool compiled = program.compile(options);
    const std::string log = program.log();
    if (!compiled)
        throw Error(ErrorKind::Internal, fmt::format("NVRTC could not compile {}:\n{:.4000}", name, log));
    return {program.cubin(), program.ptx(), static_cast<int>(totalOf(log, " registers")),
            totalOf(log, " bytes spill stores")};
}

} // namespace fuselens
