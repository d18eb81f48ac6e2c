#include "app/store/records.h"

#include "engine/report/experiment_text.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

std::string describeBadCheck(const CheckReport& check) {
    std::string finding = fmt::format("the result is {}", nameOf(check.verdict));
    if (check.firstBadSegment)
        finding += fmt::format(" from segment {} on", *check.firstBadSegment);
    for (const OutputCheck& output : check.outputs)
        if (!isRight(output.verdict))
            return fmt::format("{}: {}{}{}", finding, output.label, output.detail.empty() ? "" : ", ", output.detail);
    return finding;
}

/// An omission is left out, since it is a finding of the script's own record.
void addNotes(CaseRecord& record, const std::vector<std::string>& notes, const Report& report) {
    for (const std::string& note : notes)
        if (std::ranges::count(record.notes, note) == 0 && std::ranges::count(report.omissions, note) == 0)
            record.notes.push_back(note);
}

} // namespace

std::string_view nameOf(CaseStatus status) {
    constexpr std::array<std::string_view, 5> names = {"passed", "new", "regressed", "failed", "missing"};
    return names[static_cast<size_t>(status)];
}

std::string choicesAmong(const std::vector<std::string>& notes) {
    std::vector<std::string> choices;
    for (const std::string& note : notes)
        if (note.starts_with(whatIfPrefix) && note.ends_with('.'))
            choices.push_back(note.substr(whatIfPrefix.size(), note.size() - whatIfPrefix.size() - 1));
    return joined(choices, ", ");
}

std::vector<CaseRecord> recordsOf(const Report& report, const std::string& script) {
    std::vector<CaseRecord> records;
    for (const std::string& key : fusionKeys(report)) {
        const int position = static_cast<int>(records.size());
        const FusionReport& fusion = report.fusions[position];
        CaseRecord record{.script = script,
                          .fusion = key,
                          .position = position,
                          .launches = isPlanned(fusion) ? std::optional(fusion.launches) : std::nullopt,
                          .timeUs = medianUs(fusion),
                          .copyUs = medianUs(fusion, "copy"),
                          .eagerUs = medianUs(fusion, "eager")};
        for (const std::vector<std::string>* notes : {&report.notes, &fusion.source.notes, &fusion.notes})
            addNotes(record, *notes, report);
        if (fusion.check) {
            addNotes(record, fusion.check->notes, report);
            record.verdict = nameOf(fusion.check->verdict);
            if (!isRight(fusion.check->verdict)) {
                record.status = CaseStatus::Failed;
                record.findings.push_back(describeBadCheck(*fusion.check));
            }
        }
        for (const auto& [compiler, other] : fusion.others) {
            if (!other.failure.empty())
                record.notes.push_back(nameOfCompiler(compiler) + ": " +
                                       other.failure.substr(0, other.failure.find('\n')));
            if (other.check && !isRight(other.check->verdict))
                record.notes.push_back(nameOfCompiler(compiler) + ": " + describeBadCheck(*other.check));
        }
        records.push_back(std::move(record));
    }
    return records;
}

} // namespace fuselens
