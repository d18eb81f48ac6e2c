// Checks the fusion's kernels against a float64 reference, and times them.
#include "reference.h"
#include "timing.h"

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <unistd.h>

// The driver has these two. Their header, cudaProfiler.h, is in a package that many installations lack.
extern "C" CUresult cuProfilerStart();
extern "C" CUresult cuProfilerStop();

namespace {

constexpr const char* usage = R"(usage: fusion [--check | --time [SAMPLES] | --once]
  --check  Only judge the results.
  --time   Only time the kernels: the median of 15 executions, or of SAMPLES.
  --once   Only execute once, as the one range that `ncu --profile-from-start off` profiles.
Exit codes: 0 right; 1 a wrong result; 2 bad usage, or an index out of range; 4 a failure.
)";

/// The build puts the cubins beside the program.
std::string ownFolder() {
    std::array<char, 4096> path{};
    const std::string program = readlink("/proc/self/exe", path.data(), path.size() - 1) > 0 ? path.data() : "./";
    return program.substr(0, program.rfind('/'));
}

int run(const std::string& mode, int samples) {
    std::printf("GPU: %s\n", gpu::open().c_str());
    const std::string folder = ownFolder();
    const Launcher launcher(folder);
    Reference reference(folder);
    const Arguments arguments = reference.makeArguments();

    gpu::check(cuProfilerStart(), "mark the range to profile");
    launcher.run(arguments);
    gpu::synchronize();
    gpu::check(cuProfilerStop(), "mark the range to profile");
    launcher.checkIndices();

    bool isRight = true;
    if (mode.empty() || mode == "--check") {
        isRight = reference.judge();
        std::printf("check: %s\n", isRight ? "passed" : "FAILED");
    }
    if (mode.empty() || mode == "--time")
        printTimes(launcher, arguments, samples, folder);
    return isRight ? 0 : 1;
}

} // namespace

int main(int count, char** words) try {
    const std::string mode = count > 1 ? words[1] : "";
    const int samples = count > 2 ? std::atoi(words[2]) : 15;
    const bool isKnown = mode.empty() || mode == "--check" || mode == "--time" || mode == "--once";
    if (isKnown && count <= (mode == "--time" ? 3 : 2) && samples > 0)
        return run(mode, samples);
    std::fputs(usage, stderr);
    return mode == "--help" ? 0 : 2;
} catch (const std::exception& error) {
    std::fprintf(stderr, "fusion: %s\n", error.what());
    return dynamic_cast<const std::out_of_range*>(&error) ? 2 : 4;
}
