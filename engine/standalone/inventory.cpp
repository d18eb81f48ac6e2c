#include "engine/standalone/inventory.h"

#include "engine/runtime/arena.h"
#include "engine/runtime/targets.h"

#include <algorithm>

namespace fuselens {

Inventory::Inventory(const Plan& plan) {
    std::map<std::string, int> kernelsNamed;
    for (const Step& step : plan.steps) {
        const auto* launch = std::get_if<KernelLaunch>(&step.work);
        callsLibrary = callsLibrary || launch == nullptr;
        if (launch == nullptr)
            continue;
        const KernelReport& report = plan.segments[step.segment].kernels[launch->kernel];
        const auto [entry, isNew] = kernelOfSource.try_emplace(report.source, kernels.size());
        if (isNew) {
            const int count = ++kernelsNamed[report.name];
            kernels.push_back({&report, count == 1 ? report.name : report.name + "-" + std::to_string(count)});
        }
        kernels[entry->second].sharedBytes = std::max(kernels[entry->second].sharedBytes, report.sharedBytes);
    }

    const ArenaLayout arena = layOutArena(plan);
    scratchBytes = arena.bytes;
    counterBytes = arena.counterBytes;
    for (size_t i = 0; i < plan.buffers.size(); ++i) {
        const Buffer& buffer = plan.buffers[i];
        switch (buffer.role) {
        case Buffer::Role::Input: places.push_back(buffer.slot); break;
        case Buffer::Role::Scratch:
        case Buffer::Role::Counters: places.push_back(arena.offsets[i]); break;
        case Buffer::Role::Output:
            places.push_back(std::ssize(outputBytes));
            outputBytes.push_back(buffer.bytes);
            break;
        }
    }
}

std::string Inventory::archName(int arch) const {
    std::string name = fuselens::archName(arch);
    for (const Kernel& kernel : kernels)
        name = std::max(name, archNameFor(kernel.report->source, arch));
    return name;
}

} // namespace fuselens
