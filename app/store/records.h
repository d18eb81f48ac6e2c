// What the store keeps beside a Report: the run it belongs to, and a line of figures for each of its cases.
#pragma once

#include "engine/report/report.h"

#include <string_view>

namespace fuselens {

/// The `index`th of `count` parts of a batch, from 1.
struct Shard {
    int index = 1;
    int count = 1;
    bool operator==(const Shard&) const = default;
};

/// What is known of a run when it begins. resources/sql describes each member.
struct RunSetting {
    std::string name; ///< May be empty.
    Shard shard;
    std::string suite;
    std::string baseline;
};

struct RunRecord {
    int64_t id = 0;
    std::string name; ///< May be empty.
    std::string startedAt;
    bool finished = false;
    Shard shard;
    int cases = 0;
    int badCases = 0;
    std::string devices; ///< Separated by commas; empty where no GPU took part.
    std::string baseline;
    bool isSuperseded = false;
    std::vector<std::string> notes;
    int scripts = 0;
    std::string firstScript;
    std::string choices; ///< Those of its what-if, if it has one.

    bool isWhole() const { return finished && shard.count == 1; }
    /// Whether it failed against an earlier run of its own name, which then stays the baseline.
    bool isRejected() const { return badCases > 0 && !name.empty() && baseline == name; }
};

enum class CaseStatus { Passed, New, Regressed, Failed, Missing };
constexpr std::array<CaseStatus, 5> caseStatuses = {CaseStatus::Passed, CaseStatus::New, CaseStatus::Regressed,
                                                    CaseStatus::Failed, CaseStatus::Missing};

std::string_view nameOf(CaseStatus status);
constexpr bool isBad(CaseStatus status) {
    return status != CaseStatus::Passed && status != CaseStatus::New;
}

struct CaseRecord {
    std::string script;          ///< Relative to the batch's folder.
    std::string fusion;          ///< See `fusionKeys`; empty when the record is of the script as a whole.
    std::optional<int> position; ///< In Report::fusions.
    CaseStatus status = CaseStatus::Passed;
    std::vector<std::string> findings; ///< These say why it did not pass.
    std::vector<std::string> notes;
    std::optional<int> launches;
    std::string verdict; ///< Empty when it was not checked.
    std::optional<double> timeUs;
    std::optional<double> copyUs;
    std::optional<double> eagerUs;
    std::optional<double> baselineUs;
    double seconds = 0;
    bool operator==(const CaseRecord&) const = default;
};

struct StoredCase {
    int64_t run = 0;
    std::string runName;
    int64_t report = 0; ///< For Store::report.
    std::string createdAt;
    std::string device;
    CaseRecord record;
};

/// Lists the choices of a what-if, which are among its case's notes. It is empty for any other case.
std::string choicesAmong(const std::vector<std::string>& notes);

/// Returns a record for each fusion, with the notes of the script, the fusion and its check. It has failed if its check
/// is wrong or unstable, and passed otherwise.
std::vector<CaseRecord> recordsOf(const Report& report, const std::string& script);

} // namespace fuselens
