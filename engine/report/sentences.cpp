#include "engine/report/sentences.h"

#include "engine/report/experiment_text.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace fuselens {
namespace {

std::string describeCounts(const FusionReport& fusion) {
    return fmt::format("{}, {}, {}, {}; {} of inputs and outputs", formatLaunches(fusion.launches),
                       formatCount(std::ssize(fusion.segments), "segment"), formatCount(std::ssize(fusion.cuts), "cut"),
                       formatCount(fusion.distinctKernels, "distinct kernel"), formatBytes(fusion.compulsoryBytes));
}

/// Returns "41.3 µs, 1.02× the floor, 3.10× faster than torch.compile" for Fuselens's time.
std::string describeStanding(const FusionReport& fusion, double ownUs) {
    std::string text = formatTime(ownUs);
    if (const std::optional<double> multiple = multipleOfFloor(fusion, ownCompiler, ownUs))
        text += fmt::format(", {} the floor", formatMultiple(*multiple));
    for (const std::string& key : timingKeysOf(fusion)) {
        const double us = medianUs(fusion, key).value_or(0);
        if (key != ownCompiler && key != "copy" && wasTimedHere(fusion, key) && us > 0 && ownUs > 0)
            text += fmt::format(", {} {} than {}", formatMultiple(std::max(us / ownUs, ownUs / us)),
                                us >= ownUs ? "faster" : "slower", labelOfTiming(fusion, key));
    }
    return text;
}

/// Returns " (2 kernels and 1 fill)" where another compiler launches more than the kernels that its segments show.
std::string explainLaunches(const FusionReport& fusion, const std::string& compiler) {
    const Compilation& compilation = compilationOf(fusion, compiler);
    int64_t kernels = 0;
    for (const SegmentReport& segment : compilation.segments)
        kernels += std::ssize(segment.kernels);
    const int64_t rest = compilation.launches - kernels;
    if (compiler == ownCompiler || kernels == 0 || rest <= 0)
        return "";
    const auto isFill = [](const ActivityTiming& launch) {
        return launch.name.find("FillFunctor") != std::string::npos || launch.name.starts_with("memset");
    };
    const auto timing = fusion.timings.find(timingKeyOf(compiler));
    const bool areFills =
        timing != fusion.timings.end() && std::ranges::count_if(timing->second.activities, isFill) == rest;
    return fmt::format(" ({} and {})", formatCount(kernels, "kernel"),
                       areFills ? formatCount(rest, "fill") : fmt::format("{} from libraries", rest));
}

/// Returns "nvFuser: 2 launches, 336 µs."
std::string describeWork(const FusionReport& fusion, const std::string& compiler) {
    const Compilation& compilation = compilationOf(fusion, compiler);
    const OtherCompilation* const other = findOther(fusion, compiler);
    std::vector<std::string> figures;
    if (compilation.launches >= 0)
        figures.push_back(formatLaunches(compilation.launches));
    else if (!compilation.segments.empty())
        figures.push_back(formatCount(std::ssize(compilation.segments), "segment"));
    if (!figures.empty() && other != nullptr && other->origin == OtherCompilation::Origin::Planned)
        figures.back() += " planned";
    if (compilation.launches >= 0)
        figures.back() += explainLaunches(fusion, compiler);
    if (const std::optional<double> us = medianUs(fusion, timingKeyOf(compiler)))
        figures.push_back(formatTime(*us) + whereTimed(fusion, compiler));
    if (compilation.check && !isRight(compilation.check->verdict))
        figures.push_back(fmt::format("{} results", nameOf(compilation.check->verdict)));
    if (other != nullptr && !other->failure.empty())
        figures.emplace_back("failed");
    return fmt::format("{}: {}.", labelOfCompiler(compiler),
                       figures.empty() ? "no kernels are known" : joined(figures, ", "));
}

/// Returns " Only nvFuser cuts after T16 (157 MB).", or nothing if `rival` makes all of the compiler's cuts.
std::string describeExtraCuts(const FusionReport& fusion, const std::string& compiler, const std::string& rival) {
    std::vector<int> values;
    for (const ComparedCut& compared : compareCuts(fusion, compiler))
        if (compared.isFusedBy(rival))
            values.insert(values.end(), compared.cut->values.begin(), compared.cut->values.end());
    if (values.empty())
        return "";
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
    return fmt::format(" Only {} cuts after {} ({}).", labelOfCompiler(compiler), listOps(fusion, values),
                       formatBytes(bytesInMemoryOf(fusion, values)));
}

std::vector<Span> ownHeadlines(const FusionReport& fusion) {
    std::vector<Span> lines = {{describeRole(fusion.source.role), Ink::Accent}, {describeCounts(fusion), Ink::Strong}};
    if (const std::optional<double> us = medianUs(fusion))
        lines.push_back({describeStanding(fusion, *us), Ink::Strong});
    for (const std::string& compiler : compilersOf(fusion)) {
        if (compiler == ownCompiler)
            continue;
        lines.push_back({describeDifference(fusion, compiler), Ink::Accent});
        lines.push_back({describeFault(fusion, compiler), Ink::Bad});
    }
    return lines;
}

std::vector<Span> otherHeadlines(const FusionReport& fusion, const std::string& compiler,
                                 const std::string& arguments) {
    std::vector<Span> lines = {{describeDifference(fusion, compiler), Ink::Strong},
                               {describeFault(fusion, compiler), Ink::Bad},
                               {describeProvenance(fusion, compiler), Ink::Faint}};
    if (const std::vector<int> ops = unmatchedOpsOf(fusion, compiler); !ops.empty())
        lines.push_back(
            {fmt::format("{} could not be matched with {}'s segments: {}.", formatCount(std::ssize(ops), "op"),
                         labelOfCompiler(compiler), listOps(fusion, ops)),
             Ink::Warning});
    const auto hasSource = [](const SegmentReport& segment) {
        return std::ranges::any_of(segment.kernels, [](const KernelReport& kernel) { return !kernel.source.empty(); });
    };
    const OtherCompilation* const other = findOther(fusion, compiler);
    if (other != nullptr && other->origin == OtherCompilation::Origin::Imported &&
        std::ranges::none_of(other->segments, hasSource))
        lines.push_back({fmt::format("The recording holds no source. {}", howToRecord(compiler)), Ink::Faint});
    if (const WhatIf cuts{.cuts = cutsToTry(fusion, compiler)}; !cuts.empty() && fusion.source.whatIf.empty())
        lines.push_back({"Try these cuts: " + whatIfCommand(arguments, fusion.source.definition, cuts)});
    return lines;
}

} // namespace

std::vector<Span> headlinesOf(const FusionReport& fusion, const std::string& compiler, const std::string& arguments) {
    std::vector<Span> lines =
        compiler == ownCompiler ? ownHeadlines(fusion) : otherHeadlines(fusion, compiler, arguments);
    std::erase_if(lines, [](const Span& line) { return line.text.empty(); });
    return lines;
}

std::string describeProvenance(const FusionReport& fusion, const std::string& compiler) {
    if (compiler == ownCompiler)
        return std::string(provenanceNotice);
    const OtherCompilation* const other = findOther(fusion, compiler);
    if (other == nullptr)
        return fmt::format("No segments or kernels of {} were recorded.", labelOfCompiler(compiler));
    const std::string whose = fmt::format("Segments and kernels are those of {}{}{}", labelOfCompiler(compiler),
                                          other->version.empty() ? "" : " ", other->version);
    switch (other->origin) {
    case OtherCompilation::Origin::Ran: return whose + ", which was run on the same inputs.";
    case OtherCompilation::Origin::Planned: return whose + ", as it planned them. None was run.";
    case OtherCompilation::Origin::Imported: break;
    }
    return fmt::format("{}, as read from {}.", whose,
                       other->dumps.size() == 1 ? other->dumps.begin()->first : "its recording");
}

std::string_view provenanceOfDocument(bool showsOthers) {
    return showsOthers ? "Segments and kernels are Fuselens's own, except under another compiler's name."
                       : provenanceNotice;
}

bool hasOtherCompilers(const Report& report) {
    return std::ranges::any_of(report.fusions, [](const FusionReport& fusion) { return !fusion.others.empty(); });
}

std::string describeDifference(const FusionReport& fusion, const std::string& compiler) {
    if (!isPlanned(fusion))
        return describeWork(fusion, compiler);
    return describeWork(fusion, compiler) + " " + describeWork(fusion, ownCompiler) +
           describeExtraCuts(fusion, compiler, ownCompiler) + describeExtraCuts(fusion, ownCompiler, compiler);
}

std::string listFusers(const FusionReport& fusion, const ComparedCut& compared) {
    std::vector<std::string> names;
    for (const std::string& compiler : compared.fusedBy) {
        const auto isRecomputed = [&](int op) {
            // Every user repeats a view or a cast, so the op that counts is the one behind those.
            while (!computes(fusion.ops[op]) && !fusion.ops[op].operands.empty())
                op = fusion.ops[op].operands[0];
            const auto holdsOp = [&](const SegmentReport& segment) {
                return std::ranges::binary_search(segment.ops, op);
            };
            return computes(fusion.ops[op]) &&
                   std::ranges::count_if(compilationOf(fusion, compiler).segments, holdsOp) > 1;
        };
        names.push_back(listCompilers({compiler}) +
                        (std::ranges::any_of(compared.cut->values, isRecomputed) ? " (by recomputing)" : ""));
    }
    return joined(names, ", ");
}

std::string describeCut(const FusionReport& fusion, const ComparedCut& compared) {
    std::vector<std::string> parts;
    if (const int64_t bytes = bytesOfCut(fusion, *compared.cut); bytes >= 0)
        parts.push_back(formatBytes(bytes));
    if (!compared.fusedBy.empty())
        parts.push_back("fused by " + listFusers(fusion, compared));
    return joined(parts, ", ");
}

std::string describeFault(const FusionReport& fusion, const std::string& compiler) {
    const OtherCompilation* const other = findOther(fusion, compiler);
    if (other == nullptr)
        return "";
    if (!other->failure.empty())
        return fmt::format("{} failed: {}", labelOfCompiler(compiler), other->failure);
    if (!other->check || isRight(other->check->verdict))
        return "";
    for (const OutputCheck& result : other->check->outputs)
        if (!isRight(result.verdict))
            return fmt::format("{}'s {} is {}{}{}", labelOfCompiler(compiler), result.label, nameOf(result.verdict),
                               result.detail.empty() ? "" : ": ", result.detail);
    return fmt::format("{}'s results are {}", labelOfCompiler(compiler), nameOf(other->check->verdict));
}

std::string whereTimed(const FusionReport& fusion, const std::string& compiler) {
    if (wasTimedHere(fusion, timingKeyOf(compiler)))
        return "";
    const std::string& device = fusion.others.at(compiler).device;
    return device.empty() ? " in another run" : " on " + device;
}

std::string describeCheck(const CheckReport& check) {
    std::vector<std::string> sentences = {
        check.ran == "interpreter" ? "The CPU interpreter ran the segments, so this checks the cuts; no kernel ran."
                                   : "The kernels' results were judged against a float64 reference."};
    if (check.firstBadSegment)
        sentences.push_back(fmt::format("The results first go wrong in segment {}.", *check.firstBadSegment));
    sentences.insert(sentences.end(), check.notes.begin(), check.notes.end());
    return joined(sentences, " ");
}

std::string describeCompiles(const CompileReport& compiles) {
    std::map<std::string, int> missesByReason;
    for (const CacheMiss& miss : compiles.misses)
        ++missesByReason[miss.reason];
    std::string text =
        fmt::format("{} compiled; {} found in memory, {} on disk.", formatCount(std::ssize(compiles.misses), "kernel"),
                    compiles.memoryHits, compiles.diskHits);
    for (const auto& [reason, count] : missesByReason)
        text += fmt::format("\n{}: {}.", formatCount(count, "cache miss", "cache misses"), reason);
    return text;
}

std::vector<std::string> notesOf(const FusionReport& fusion, const std::string& compiler) {
    const OtherCompilation* const other = findOther(fusion, compiler);
    std::vector<std::string> notes = other != nullptr ? other->notes : fusion.source.notes;
    // Where Fuselens has no plan, the fusion's notes have no other place.
    if (other == nullptr || !isPlanned(fusion))
        for (const std::string& note : fusion.notes)
            if (std::ranges::find(notes, note) == notes.end())
                notes.push_back(note);
    return notes;
}

} // namespace fuselens
