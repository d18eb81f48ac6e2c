#include "engine/schedulers/cost_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace fuselens {
namespace {

/// The peak rates assume the clock of a long matrix product. Other kernels draw less power, and run so much faster.
constexpr double clockBoost = 1.08;
/// An SM has four schedulers, and each issues one instruction of a warp in a cycle.
constexpr double instructionsPerCycle = 4;
/// An SM has half as many lanes for integers and logic as for floats.
constexpr double integerInstructionsPerCycle = 2;
// An SM's port to L2 is busy for so many cycles with each of these.
constexpr double loadedSectorCycles = 0.5;
constexpr double wastedSectorCycles = 1.5; ///< A sector of an uncoalesced load is also a request of its own.
constexpr double storedSectorCycles = 1.45;
constexpr double storedLineCycles = 3.1;
/// Each line beyond the fewest takes L1 so many cycles. Measured kernels range from 0.6 to 1, and this lies between.
constexpr double wastedLineCycles = 0.8;
/// Each spilled byte of a thread keeps L1 busy for so many cycles of its warp, since much of it is reloaded from L2.
constexpr double spilledByteCycles = 3.5;
/// The whole GPU starts a block in so many cycles. A block of a cluster must also wait for room beside the others.
constexpr double blockStartCycles = 1;
constexpr double clusterStartCycles = 4;

// A block waits for so many cycles at each step of its chain. Its warps overlap some of each wait among themselves.
constexpr double memoryWaitCycles = 450;
constexpr double cacheWaitCycles = 100;
constexpr double barrierCycles = 330;
constexpr double dependentInstructionCycles = 1;
/// A block loads, computes and stores in turn, so this share of its time in L1 and the port is waiting too.
constexpr double serialTransferShare = 0.12;
/// Where blocks load all before they store, this share of one wave's work on the SMs does not overlap with memory.
constexpr double exposedWaveShare = 0.65;
/// A lone block on an SM loads, computes and stores in turn, so this share is exposed in every wave. Where several are
/// resident, they seldom all wait at once.
constexpr double loneBlockShare = 0.5;
/// The last merges of a reduction take so many cycles for each word, while nothing else is left to run.
constexpr double serialMergeCycles = 40;
/// Blocks that share a row store their results, fence, and count their arrival. The last then loads and merges them.
constexpr double arrivalCycles = 6000;
/// A cluster of more than two blocks starts only once all its SMs have room, so each wave leaves them idle this long.
constexpr double clusterWaveCycles = 2000;
/// Clusters do not straddle the groups in which SMs come, so with more than two blocks only this share has any.
constexpr double clusterSmShare = 0.91;

/// A kernel whose registers are not known yet is taken to need this many.
constexpr int usualRegisters = 32;

/// The causes of lost time, in the order in which an estimate takes them in. Each adds one part.
enum class Cause { Memory, Rereading, Instructions, Latency, Idle, Uncoalesced, Spills };

struct CauseInfo {
    Cause cause;
    const char* part;
    const char* clause;
};

constexpr std::array<CauseInfo, 7> causes = {{
    {Cause::Memory, "memory", ""},
    {Cause::Rereading, "rereading", "it would read the same data more than once"},
    {Cause::Instructions, "instructions", "it would be bound by its instructions"},
    {Cause::Latency, "latency", "too few of its blocks would fit on an SM to hide their waits"},
    {Cause::Idle, "idle", "it would leave SMs idle"},
    {Cause::Uncoalesced, "uncoalesced", "some of its accesses would be uncoalesced"},
    {Cause::Spills, "spills", "it would spill registers"},
}};

/// Units that work side by side also hold each other up a little, so this is slightly above the longest time.
double sideBySide(std::initializer_list<double> times) {
    double sum = 0;
    for (const double us : times)
        sum += us * us * us * us;
    return std::sqrt(std::sqrt(sum));
}

double portCycles(const CacheWork& work) {
    return work.loadedSectors * loadedSectorCycles + work.storedSectors * storedSectorCycles +
           work.storedLines * storedLineCycles;
}

/// The port's cycles that wasted sectors take beyond those of any loaded sector.
double requestCycles(const CacheWork& waste) {
    return waste.loadedSectors * (wastedSectorCycles - loadedSectorCycles);
}

double cyclesOf(const BlockChain& chain) {
    return chain.memoryWaits * memoryWaitCycles + chain.cacheWaits * cacheWaitCycles + chain.barriers * barrierCycles +
           chain.instructions * dependentInstructionCycles;
}

class KernelClock {
public:
    KernelClock(const Target& target, const KernelDemand& demand, const KernelSetting& setting)
        : m_target(target), m_demand(demand), m_setting(setting), m_cyclesPerUs(clockBoost * cyclesPerUs(target)),
          m_blocks(static_cast<double>(std::max<int64_t>(demand.launch.blocks, 1))),
          m_resident(std::max(setting.blocksPerSm.value_or(likelyBlocksPerSm()), 1)) {
        for (const AccessDemand& access : demand.accesses) {
            m_waste += access.waste;
            // A gather's positions are counted as random, but many fall in lines that L1 already holds.
            m_requestCycles += access.isGathered ? 0 : requestCycles(access.waste);
        }
    }

    /// The time after the launch, if there were no causes beyond `last`.
    double usUpTo(Cause last) const {
        double bytes = m_demand.loadedBytes - m_setting.cachedBytes + m_demand.storedBytes - m_setting.leftBytes;
        bytes += last >= Cause::Rereading ? m_demand.rereadBytes : 0;
        bytes += last >= Cause::Uncoalesced ? m_waste.gapBytes : 0;
        const double memoryUs = std::max(bytes, 0.0) / m_target.bytesPerUs;
        if (last < Cause::Instructions)
            return memoryUs;

        CacheWork work = m_demand.coalesced;
        work.storedSectors += 2 * m_demand.partialBytes / sectorBytes;
        if (last >= Cause::Uncoalesced)
            work += m_waste;
        const double spillCycles =
            last >= Cause::Spills ? m_setting.spillBytes * m_demand.bodyRuns * spilledByteCycles : 0;
        // The kernel ends with the SM that gets the most blocks.
        const double evenBlocks = m_blocks / smsUpTo(last);
        const double smBlocks = last >= Cause::Idle ? std::ceil(evenBlocks) : evenBlocks;
        const double usPerCycle = smBlocks / m_blocks / m_cyclesPerUs;
        const double issueUs = std::max(m_demand.instructions / instructionsPerCycle,
                                        m_demand.integerInstructions / integerInstructionsPerCycle) *
                               usPerCycle;
        const double lineCycles =
            m_demand.coalesced.lines + (last >= Cause::Uncoalesced ? m_waste.lines * wastedLineCycles : 0);
        const double cacheUs = (lineCycles + m_demand.sharedAccesses + spillCycles) * usPerCycle;
        const double portUs = (portCycles(work) + (last >= Cause::Uncoalesced ? m_requestCycles : 0)) * usPerCycle;
        const double startUs =
            m_blocks * (m_demand.launch.cluster > 1 ? clusterStartCycles : blockStartCycles) / m_cyclesPerUs;
        const double busyUs = sideBySide({memoryUs, issueUs, cacheUs, portUs, startUs, m_demand.productUs});
        if (last < Cause::Latency || m_demand.chains.empty())
            return busyUs;

        const double sharers = std::min(m_resident, std::ceil(evenBlocks));
        const double waitingUs = chainCycles(last) / m_cyclesPerUs + serialTransferShare * (cacheUs + portUs) / sharers;
        const double waves = std::max(evenBlocks / m_resident, 1.0);
        const double exposedUs = exposedShare(waves) * std::min(memoryUs, sideBySide({issueUs, cacheUs, portUs}));
        // Only the widest copies bypass L1, of which a cluster's rows leave little. Narrower ones ran at half speed.
        const double fillUs = m_demand.launch.cluster > 1 ? m_demand.narrowFillBytes / m_target.bytesPerUs : 0;
        return std::hypot(busyUs, waitingUs) + exposedUs + fillUs + serialCycles(waves) / m_cyclesPerUs;
    }

private:
    double smsUpTo(Cause last) const {
        const double sms = m_target.multiprocessors;
        return last >= Cause::Idle && m_demand.launch.cluster > 2 ? std::round(clusterSmShare * sms) : sms;
    }

    /// The share of the SMs' work, or of the memory's if that is less, during which the other has nothing to do.
    double exposedShare(double waves) const {
        const BlockChain& main = m_demand.chains[0];
        if (!main.hasPhases)
            return 0;
        const double firstRound = 1 / (waves * main.rounds);
        const double inLaterRounds = main.prefetches ? 0 : loneBlockShare / (m_resident * m_resident);
        return firstRound * exposedWaveShare + (1 - firstRound) * inLaterRounds;
    }

    /// Nothing else runs during these cycles.
    double serialCycles(double waves) const {
        const BlockChain& main = m_demand.chains[0];
        return main.serialMerges * serialMergeCycles + (main.sharesRow ? arrivalCycles : 0) +
               (m_demand.launch.cluster > 2 ? std::ceil(waves) * clusterWaveCycles : 0);
    }

    int likelyBlocksPerSm() const {
        constexpr int64_t reservedSharedBytes = 1 << 10;
        const LaunchShape& launch = m_demand.launch;
        const int registers = launch.registers > 0 ? launch.registers : usualRegisters;
        return std::min({m_target.registersPerSm / (registers * launch.threads), m_target.threadsPerSm / launch.threads,
                         static_cast<int>(m_target.sharedPerSm / (m_demand.sharedBytes + reservedSharedBytes)),
                         m_target.blocksPerSm});
    }

    /// The blocks' chains run side by side as far as the blocks are resident, but none can be split.
    double chainCycles(Cause last) const {
        double all = 0;
        double longest = 0;
        for (const BlockChain& chain : m_demand.chains) {
            all += chain.blocks * cyclesOf(chain);
            longest = std::max(longest, cyclesOf(chain));
        }
        // More blocks would shorten the chains only as far as there are SMs to spare.
        if (last < Cause::Idle)
            longest = std::max(longest * std::min(m_blocks / m_target.multiprocessors, 1.0),
                               std::min(longest, memoryWaitCycles));
        return std::max(all / (smsUpTo(last) * m_resident), longest);
    }

    const Target& m_target;
    const KernelDemand& m_demand;
    const KernelSetting& m_setting;
    double m_cyclesPerUs;
    double m_blocks;
    double m_resident;
    CacheWork m_waste;
    double m_requestCycles = 0;
};

} // namespace

Estimate estimateKernel(const Target& target, const KernelDemand& demand, const KernelSetting& setting) {
    constexpr double negligibleUs = 1e-6;
    const KernelClock clock(target, demand, setting);
    const double launches = launchUs * (1 + demand.laterKernels);
    Estimate estimate{.parts = {{"launch", launches}}};
    for (const CauseInfo& info : causes) {
        if (const double us = clock.usUpTo(info.cause); us > estimate.us + negligibleUs) {
            estimate.parts[info.cause == Cause::Instructions && demand.productUs > 0 ? "products" : info.part] =
                us - estimate.us;
            estimate.us = us;
        }
    }
    estimate.us += launches;
    return estimate;
}

Estimate estimateKernel(const Context& context, std::span<const Program> programs) {
    return estimateKernel(context.target,
                          demandOf(context, scheduleKernel(context, {programs.begin(), programs.end()}, {})));
}

double wasteUs(const Target& target, const CacheWork& waste) {
    return (waste.lines * wastedLineCycles + portCycles(waste) + requestCycles(waste)) /
               (target.multiprocessors * clockBoost * cyclesPerUs(target)) +
           waste.gapBytes / target.bytesPerUs;
}

std::string estimateText(const Estimate& estimate) {
    std::string text = fmt::format("{:.1f} µs", estimate.us);
    const char* separator = ":";
    for (const auto& [part, us] : estimate.parts)
        text += fmt::format("{} {} {:.1f}", std::exchange(separator, ","), part, us);
    return text;
}

std::string mainLossOf(const Estimate& estimate) {
    constexpr double leastShare = 0.1; // Any kernel has smaller parts, so they are no reason.
    const char* clause = "";
    double largest = leastShare * estimate.us;
    for (const CauseInfo& info : std::span(causes).subspan(1)) {
        if (const auto part = estimate.parts.find(info.part); part != estimate.parts.end() && part->second > largest) {
            clause = info.clause;
            largest = part->second;
        }
    }
    return clause;
}

} // namespace fuselens
