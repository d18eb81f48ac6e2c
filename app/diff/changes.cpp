#include "app/diff/changes.h"

#include "app/diff/alignment.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace fuselens {
namespace {

/// A sentence lists this many causes, and counts the rest.
constexpr size_t maxCauses = 3;

/// Turns a sentence into a clause that can follow "because".
std::string asClause(std::string sentence) {
    if (sentence.ends_with('.'))
        sentence.pop_back();
    if (sentence.size() > 1 && (std::islower(static_cast<unsigned char>(sentence[1])) != 0 || sentence[1] == ' '))
        sentence[0] = static_cast<char>(std::tolower(static_cast<unsigned char>(sentence[0])));
    return sentence;
}

std::string listed(std::vector<std::string> causes) {
    if (causes.size() > maxCauses + 1) {
        causes[maxCauses] = fmt::format("and {} more", causes.size() - maxCauses);
        causes.resize(maxCauses + 1);
    }
    return joined(causes, "; ");
}

/// Lists the cuts whose reasons are new. If there are none, it lists all cuts, since any may be the one that grew.
std::string cutCauses(const Digest& before, const Digest& after) {
    std::vector<std::string> all;
    std::vector<std::string> added;
    for (const CutDigest& cut : after.cuts) {
        all.push_back(fmt::format("cut{} because {}", cut.line > 0 ? fmt::format(" at line {}", cut.line) : "",
                                  asClause(cut.reason)));
        const std::string reason = withoutNumbers(cut.reason);
        if (std::ranges::none_of(before.cuts,
                                 [&](const CutDigest& old) { return withoutNumbers(old.reason) == reason; }))
            added.push_back(all.back());
    }
    return listed(added.empty() ? all : added);
}

std::string describeChange(const KernelDigest& before, const KernelDigest& after) {
    std::vector<std::string> parts;
    const auto compare = [&](std::string_view label, const std::string& old, const std::string& now) {
        if (old != now)
            parts.push_back(fmt::format("{} {} to {}", label, old, now));
    };
    compare("scheduler", before.scheduler, after.scheduler);
    compare("grid", formatDim3(before.grid), formatDim3(after.grid));
    compare("block", formatDim3(before.block), formatDim3(after.block));
    compare("shared memory", formatBytes(before.sharedBytes), formatBytes(after.sharedBytes));
    if (before.registers && after.registers)
        compare("registers", std::to_string(*before.registers), std::to_string(*after.registers));
    if (before.code != after.code)
        parts.emplace_back("different code");
    return joined(parts, ", ");
}

std::vector<std::string> kernelChanges(const Digest& before, const Digest& after) {
    const auto codes = [](const Digest& digest) {
        std::vector<std::string> hashes(digest.kernels.size());
        std::ranges::transform(digest.kernels, hashes.begin(), &KernelDigest::code);
        return hashes;
    };
    std::vector<std::string> changes;
    for (const Match& match : align(codes(before), codes(after))) {
        if (!match.before)
            changes.push_back(fmt::format("a new {} kernel", after.kernels[*match.after].scheduler));
        else if (!match.after)
            changes.push_back(fmt::format("one {} kernel fewer", before.kernels[*match.before].scheduler));
        else if (const auto change = describeChange(before.kernels[*match.before], after.kernels[*match.after]);
                 !change.empty())
            changes.push_back(fmt::format("kernel {}: {}", *match.after, change));
    }
    return changes;
}

void compareAccesses(const Digest& before, const Digest& after, ExactChanges& changes) {
    for (const auto& [name, now] : after.accesses) {
        const auto found = before.accesses.find(name);
        if (found == before.accesses.end())
            continue;
        // Both the width and the bytes must change, since a change of type alone trades one for the other.
        const AccessDigest& old = found->second;
        const std::string change =
            fmt::format("vector width {} to {} for the {}", old.width, now.width, now.title.empty() ? name : now.title);
        if (now.width < old.width && now.bytes < old.bytes)
            changes.worse.push_back(now.limit.empty() ? change : change + ": " + asClause(now.limit));
        else if (now.width > old.width && now.bytes > old.bytes)
            changes.better.push_back(change);
    }
}

/// Gives exact byte counts where three digits would hide the difference.
std::pair<std::string, std::string> formatBoth(int64_t before, int64_t after) {
    if (formatBytes(before) == formatBytes(after))
        return {fmt::format("{} B", before), fmt::format("{} B", after)};
    return {formatBytes(before), formatBytes(after)};
}

} // namespace

ExactChanges exactChanges(const Digest& before, const Digest& after) {
    ExactChanges changes;
    const std::string cuts = cutCauses(before, after);
    const std::string kernels = listed(kernelChanges(before, after));
    std::string lastCause;
    const auto compare = [&](int64_t old, int64_t now, const std::string& sentence, const std::string& cause) {
        if (now < old)
            changes.better.push_back(sentence);
        if (now <= old)
            return;
        changes.worse.push_back(cause.empty() || cause == lastCause ? sentence : sentence + ": " + cause);
        lastCause = cause;
    };
    const std::string& launchCause = after.cutBytes > before.cutBytes ? cuts : kernels.empty() ? cuts : kernels;
    if (before.launches != notKnown && after.launches != notKnown)
        compare(before.launches, after.launches,
                fmt::format("{}, was {}", formatCount(after.launches, "launch", "launches"), before.launches),
                launchCause);
    if (before.cutBytes != notKnown && after.cutBytes != notKnown) {
        const auto [oldCut, newCut] = formatBoth(before.cutBytes, after.cutBytes);
        compare(before.cutBytes, after.cutBytes, fmt::format("{} across cuts, was {}", newCut, oldCut), cuts);
    }
    compare(before.distinctKernels, after.distinctKernels,
            fmt::format("{}, was {}", formatCount(after.distinctKernels, "distinct kernel"), before.distinctKernels),
            kernels);
    if (before.spillBytes && after.spillBytes)
        compare(*before.spillBytes, *after.spillBytes,
                fmt::format("{} B spilled by each thread, was {} B", *after.spillBytes, *before.spillBytes), kernels);
    compareAccesses(before, after, changes);
    return changes;
}

ExactChanges otherCompilersChanges(const Digest& before, const Digest& after) {
    if (!before.failure.empty() && after.failure.empty() && after.wrongResult.empty())
        return {.better = {"it no longer fails"}};
    if (before.failure.empty() && !after.failure.empty())
        return {.worse = {"it fails now: " + after.failure}};
    ExactChanges changes = before.failure.empty() ? exactChanges(before, after) : ExactChanges();
    if (before.wrongResult.empty() && !after.wrongResult.empty())
        changes.worse.insert(changes.worse.begin(), "the result is wrong now: " + after.wrongResult);
    if (!before.wrongResult.empty() && after.wrongResult.empty())
        changes.better.emplace_back("the result is no longer wrong");
    return changes;
}

std::vector<std::string> otherChanges(const Digest& before, const Digest& after) {
    std::vector<std::string> changes;
    const std::string kernels = listed(kernelChanges(before, after));
    const std::string environment = joined(environmentChanges(before, after), "; ");
    if (!kernels.empty())
        changes.push_back(kernels);
    else if (before.launches != after.launches)
        changes.emplace_back("the code is identical, but is launched a different number of times");
    else
        changes.emplace_back(environment.empty() ? "the code is identical, and so is the recorded environment"
                                                 : "the code is identical");
    if (before.compulsoryBytes != after.compulsoryBytes) {
        const auto [old, now] = formatBoth(before.compulsoryBytes, after.compulsoryBytes);
        changes.push_back(fmt::format("inputs and outputs take {}, was {}", now, old));
    }
    if (!environment.empty())
        changes.push_back("the environment differs: " + environment);
    return changes;
}

std::vector<std::string> environmentChanges(const Digest& before, const Digest& after) {
    std::vector<std::string> changes;
    for (const auto& [key, now] : after.environment)
        if (const std::string old = before.fact(key); !old.empty() && old != now)
            changes.push_back(fmt::format("{} {}, was {}", key, now, old));
    return changes;
}

std::string timeChange(double beforeUs, double afterUs) {
    const std::string share = beforeUs > 0 ? fmt::format(" ({:+.1f}%)", (afterUs / beforeUs - 1) * 100) : "";
    return fmt::format("{}, was {}{}", formatTime(afterUs), formatTime(beforeUs), share);
}

} // namespace fuselens
