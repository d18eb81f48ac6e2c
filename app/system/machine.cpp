#include "app/system/machine.h"

#include <fmt/chrono.h>

#include <ctime>
#include <fstream>
#include <sched.h>

namespace fuselens {

std::string_view fuselensVersion() {
    return FUSELENS_VERSION;
}

const std::string& processorName() {
    static const std::string name = [] {
        std::ifstream info("/proc/cpuinfo");
        for (std::string line; std::getline(info, line);)
            if (const size_t colon = line.find(": "); line.starts_with("model name") && colon != std::string::npos)
                return line.substr(colon + 2);
        return std::string();
    }();
    return name;
}

int usableCores() {
    cpu_set_t cores;
    return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

std::string timestamp(double secondsAgo) {
    const std::time_t moment = std::time(nullptr) - static_cast<std::time_t>(secondsAgo);
    return fmt::format("{:%FT%TZ}", fmt::gmtime(moment));
}

} // namespace fuselens
