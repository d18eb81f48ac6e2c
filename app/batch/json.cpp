// The JSON forms of baselines, cases, runs and diffs. They share a file because the library is slow to compile.
#include "engine/report/json.h"
#include "app/batch/baseline.h"
#include "app/batch/formats.h"
#include "app/job/sharing.h"
#include "engine/platform/error.h"
#include "engine/report/encoding.h"
#include "engine/report/wording.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace fuselens {
namespace {

constexpr int baselineSchema = 1;
constexpr int casesSchema = 1;

template <class T>
void setIfKnown(JsonValue& object, const char* key, const std::optional<T>& value) {
    if (value)
        object[key] = *value;
}

template <class T>
std::optional<T> getIfKnown(const JsonValue& object, const char* key) {
    return object.contains(key) ? std::optional(object.at(key).get<T>()) : std::nullopt;
}

/// `entry` holds the keys that say whose Digest it is.
JsonValue withDigest(JsonValue entry, const Digest& digest) {
    entry.update({{"launches", digest.launches},
                  {"distinct_kernels", digest.distinctKernels},
                  {"cut_bytes", digest.cutBytes},
                  {"compulsory_bytes", digest.compulsoryBytes}});
    setIfKnown(entry, "spill_bytes", digest.spillBytes);
    for (const KernelDigest& kernel : digest.kernels) {
        JsonValue object = {{"scheduler", kernel.scheduler},
                            {"code", kernel.code},
                            {"grid", kernel.grid},
                            {"block", kernel.block},
                            {"shared_bytes", kernel.sharedBytes}};
        setIfKnown(object, "registers", kernel.registers);
        entry["kernels"].push_back(std::move(object));
    }
    for (const CutDigest& cut : digest.cuts)
        entry["cuts"].push_back({{"line", cut.line}, {"reason", cut.reason}});
    // What limited an access is left out, since only the newer run's limit is ever shown.
    for (const auto& [name, access] : digest.accesses)
        entry["vectors"][name] = {access.width, access.bytes};
    if (!digest.samplesUs.empty())
        entry["samples_us"] = digest.samplesUs;
    setIfKnown(entry, "copy_us", digest.copyUs);
    for (const auto& [phase, milliseconds] : digest.hostMs)
        entry["host_ms"][phase] = std::round(milliseconds * 1000) / 1000;
    entry["compiles"] = digest.compiles;
    entry["environment"] = digest.environment;
    if (!digest.definitionHash.empty())
        entry.update({{"definition", digest.definitionHash}, {"inputs", digest.inputsHash}, {"ops", digest.opCounts}});
    if (!digest.failure.empty())
        entry["failure"] = withoutFolders(digest.failure);
    if (!digest.wrongResult.empty())
        entry["wrong_result"] = digest.wrongResult;
    for (const Digest& other : digest.others)
        entry["others"].push_back(withDigest({{"compiler", other.compiler}}, other));
    return entry;
}

Digest digestFrom(const JsonValue& entry) {
    Digest digest{.definitionHash = entry.value("definition", ""),
                  .inputsHash = entry.value("inputs", ""),
                  .opCounts = entry.value("ops", std::map<std::string, int>()),
                  .launches = entry.at("launches"),
                  .distinctKernels = entry.at("distinct_kernels"),
                  .cutBytes = entry.at("cut_bytes"),
                  .compulsoryBytes = entry.at("compulsory_bytes"),
                  .spillBytes = getIfKnown<int64_t>(entry, "spill_bytes"),
                  .samplesUs = entry.value("samples_us", std::vector<double>()),
                  .copyUs = getIfKnown<double>(entry, "copy_us"),
                  .hostMs = entry.value("host_ms", std::map<std::string, double>()),
                  .compiles = entry.value("compiles", 0),
                  .environment = entry.value("environment", std::map<std::string, std::string>()),
                  .compiler = entry.value("compiler", ""),
                  .failure = entry.value("failure", ""),
                  .wrongResult = entry.value("wrong_result", "")};
    // Another compiler has no others of its own.
    if (digest.compiler.empty() && entry.contains("others"))
        for (const JsonValue& other : entry.at("others"))
            if (!other.at("compiler").get<std::string>().empty())
                digest.others.push_back(digestFrom(other));
    for (const JsonValue& kernel : entry.value("kernels", JsonValue::array()))
        digest.kernels.push_back({kernel.at("scheduler"), kernel.at("code"), kernel.at("grid").get<Dim3>(),
                                  kernel.at("block").get<Dim3>(), kernel.at("shared_bytes"),
                                  getIfKnown<int>(kernel, "registers")});
    for (const JsonValue& cut : entry.value("cuts", JsonValue::array()))
        digest.cuts.push_back({cut.at("line"), cut.at("reason")});
    for (const auto& [name, access] : entry.value("vectors", std::map<std::string, std::array<int, 2>>()))
        digest.accesses[name] = {access[0], access[1]};
    return digest;
}

JsonValue jsonOf(const CaseRecord& record) {
    JsonValue entry = {{"script", record.script}, {"fusion", record.fusion}, {"status", nameOf(record.status)}};
    setIfKnown(entry, "launches", record.launches);
    if (!record.verdict.empty())
        entry["verdict"] = record.verdict;
    setIfKnown(entry, "time_us", record.timeUs);
    setIfKnown(entry, "baseline_us", record.baselineUs);
    setIfKnown(entry, "copy_us", record.copyUs);
    setIfKnown(entry, "eager_us", record.eagerUs);
    entry["findings"] = record.findings;
    entry["notes"] = record.notes;
    return entry;
}

JsonValue jsonOf(const std::vector<FigureDiff>& figures) {
    JsonValue object = JsonValue::object();
    for (const FigureDiff& figure : figures) {
        JsonValue& entry = object[figure.label] = {{"before", figure.before}, {"after", figure.after}};
        if (!figure.remark.empty())
            entry["remark"] = figure.remark;
    }
    return object;
}

JsonValue jsonOf(const Match& match) {
    constexpr std::array names = {"same", "changed", "removed", "added"}; // In the order of Change.
    JsonValue entry = {{"change", names[static_cast<size_t>(match.change)]}};
    setIfKnown(entry, "before", match.before);
    setIfKnown(entry, "after", match.after);
    return entry;
}

/// Lists only the rows that differ.
JsonValue jsonOf(const std::vector<LineDiff>& rows) {
    JsonValue array = JsonValue::array();
    for (const LineDiff& row : rows) {
        if (row.match.change == Change::Same)
            continue;
        array.push_back(jsonOf(row.match));
        array.back().update({{"before_text", row.before}, {"after_text", row.after}});
    }
    return array;
}

JsonValue jsonOf(const FusionDiff& fusion) {
    JsonValue segments = JsonValue::array();
    for (const SegmentDiff& segment : fusion.segments) {
        segments.push_back(jsonOf(segment.match));
        if (segment.compiler != ownCompiler)
            segments.back()["compiler"] = segment.compiler;
        segments.back().update({{"figures", jsonOf(segment.figures)}, {"cuda", jsonOf(segment.cuda)}});
    }
    JsonValue entry = {{"name", fusion.name}};
    entry.update(jsonOf(fusion.match));
    entry.update({{"worse", fusion.worse},
                  {"better", fusion.better},
                  {"remarks", fusion.remarks},
                  {"figures", jsonOf(fusion.figures)},
                  {"host_phases", jsonOf(fusion.hostPhases)},
                  {"ops", jsonOf(fusion.ops)},
                  {"segments", std::move(segments)}});
    return entry;
}

} // namespace

std::string baselineToJson(const Baseline& baseline) {
    // The library has no layout with one element to a line, so the line breaks between its documents are ours.
    std::vector<std::string> lines;
    for (const auto& [script, digests] : baseline)
        for (const auto& [fusion, digest] : digests)
            lines.push_back(
                jsonTextOf(withDigest({{"script", script}, {"fusion", fusion}}, digest), JsonStyle::OneLine));
    for (std::string& line : lines)
        line.pop_back();
    std::string text =
        jsonTextOf({{"baseline_schema", baselineSchema}, {"cases", JsonValue::array()}}, JsonStyle::OneLine);
    return text.insert(text.rfind(']'), "\n" + joined(lines, ",\n") + "\n");
}

Baseline baselineFromJson(std::string_view text) {
    try {
        const JsonValue root = JsonValue::parse(text);
        if (!root.contains("baseline_schema"))
            throw Error(ErrorKind::BadInput, "it is not a baseline: make one with --batch PATH --save FILE.json");
        if (const int schema = root.at("baseline_schema"); schema != baselineSchema)
            throw Error(ErrorKind::BadInput,
                        fmt::format("its baseline schema is {}, and this Fuselens reads {}", schema, baselineSchema));
        Baseline baseline;
        for (const JsonValue& entry : root.at("cases")) {
            const auto name = [&](const char* key) { return restoreStrayBytes(entry.at(key).get<std::string>()); };
            if (!baseline[name("script")].emplace(name("fusion"), digestFrom(entry)).second)
                throw Error(ErrorKind::BadInput, fmt::format("it lists {}::{} twice, as a careless merge may leave it. "
                                                             "Delete one of the lines, or save the baseline again",
                                                             name("script"), name("fusion")));
        }
        return baseline;
    } catch (const JsonValue::exception& error) {
        const std::string_view cause = error.what();
        throw Error(ErrorKind::BadInput,
                    fmt::format("it is not a sound baseline: {}", cause.substr(cause.find("] ") + 2)));
    }
}

std::string casesToJson(const std::vector<CaseRecord>& records, const std::vector<std::string>& notes) {
    JsonValue root = {{"schema", casesSchema}};
    for (const CaseStatus status : caseStatuses)
        root["counts"][std::string(nameOf(status))] = std::ranges::count(records, status, &CaseRecord::status);
    root["notes"] = notes;
    root["cases"] = JsonValue::array();
    for (const CaseRecord& record : records)
        root["cases"].push_back(jsonOf(record));
    return jsonTextOf(std::move(root));
}

std::string runsToJson(const std::vector<RunRecord>& runs) {
    JsonValue root = {{"schema", casesSchema}, {"runs", JsonValue::array()}};
    for (const RunRecord& run : runs) {
        JsonValue entry = {{"id", run.id},
                           {"started_at", run.startedAt},
                           {"finished", run.finished},
                           {"cases", run.cases},
                           {"bad_cases", run.badCases}};
        if (!run.name.empty())
            entry["name"] = run.name;
        if (run.scripts == 1)
            entry["script"] = run.firstScript;
        if (!run.choices.empty())
            entry["what_if"] = run.choices;
        if (!run.devices.empty())
            entry["devices"] = run.devices;
        if (run.shard.count > 1)
            entry["shard"] = {run.shard.index, run.shard.count};
        root["runs"].push_back(std::move(entry));
    }
    return jsonTextOf(std::move(root));
}

std::string diffToJson(const std::string& script, const ReportDiff& diff) {
    JsonValue root = {{"schema", casesSchema},
                      {"script", script},
                      {"environment", jsonOf(diff.environment)},
                      {"fusions", JsonValue::array()}};
    for (const FusionDiff& fusion : diff.fusions)
        root["fusions"].push_back(jsonOf(fusion));
    for (const Span& sentence : diff.step)
        root["step"].push_back(sentence.text);
    return jsonTextOf(std::move(root), JsonStyle::OneLine);
}

} // namespace fuselens
