#include "app/store/store.h"

#include "app/store/database.h"
#include "app/store/shards.h"
#include "app/system/machine.h"
#include "engine/platform/process.h"
#include "engine/report/json.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

namespace fuselens {
namespace {

/// `clauses` follow the join of runs, scripts and cases.
std::string caseQuery(std::string_view clauses) {
    return fmt::format("SELECT run_id, name, script_id, created_at, device, path, fusion, position, status, "
                       "findings, cases.notes AS notes, launches, verdict, time_us, copy_us, eager_us, baseline_us, "
                       "seconds FROM runs JOIN scripts ON runs.id = run_id JOIN cases ON scripts.id = script_id {}",
                       clauses);
}

std::optional<std::string> nullIfEmpty(const std::string& text) {
    return text.empty() ? std::nullopt : std::optional(text);
}

template <class T>
std::optional<T> nullable(const SQLite::Column& column) {
    return column.isNull() ? std::nullopt : std::optional(static_cast<T>(column.getDouble()));
}

CaseStatus statusNamed(const std::string& name) {
    for (const CaseStatus status : caseStatuses)
        if (name == nameOf(status))
            return status;
    return CaseStatus::Failed;
}

/// Reports and sentences are stored as JSON, which damage can reach without SQLite noticing.
template <class T>
T parseStored(const Database& database, T (*parse)(std::string_view), const SQLite::Column& column) {
    try {
        return parse(column.getString());
    } catch (const Error& error) {
        throw Error(error.kind(), fmt::format("cannot read a run in {}: {}", database.name(), error.what()));
    }
}

StoredCase caseFrom(const Database& database, SQLite::Statement& row) {
    const auto text = [&](const char* name) { return row.getColumn(name).getString(); };
    return {.run = row.getColumn("run_id").getInt64(),
            .runName = text("name"),
            .report = row.getColumn("script_id").getInt64(),
            .createdAt = text("created_at"),
            .device = text("device"),
            .record = {.script = text("path"),
                       .fusion = text("fusion"),
                       .position = nullable<int>(row.getColumn("position")),
                       .status = statusNamed(text("status")),
                       .findings = parseStored(database, sentencesFromJson, row.getColumn("findings")),
                       .notes = parseStored(database, sentencesFromJson, row.getColumn("notes")),
                       .launches = nullable<int>(row.getColumn("launches")),
                       .verdict = text("verdict"),
                       .timeUs = nullable<double>(row.getColumn("time_us")),
                       .copyUs = nullable<double>(row.getColumn("copy_us")),
                       .eagerUs = nullable<double>(row.getColumn("eager_us")),
                       .baselineUs = nullable<double>(row.getColumn("baseline_us")),
                       .seconds = row.getColumn("seconds").getDouble()}};
}

std::vector<StoredCase> selectCases(const Database& database, std::string_view clauses, const auto&... values) {
    std::vector<StoredCase> cases;
    database.read([&] {
        for (SQLite::Statement rows = database.query(caseQuery(clauses), values...); rows.executeStep();)
            cases.push_back(caseFrom(database, rows));
    });
    return cases;
}

} // namespace

std::filesystem::path defaultDatabasePath() {
    std::filesystem::path data = environmentValue("XDG_DATA_HOME");
    if (!data.is_absolute()) // The XDG specification says to ignore a relative path.
        data = std::filesystem::path(environmentValue("HOME")) / ".local/share";
    return data / "fuselens/runs.db";
}

bool isRunNumber(std::string_view text) {
    text.remove_prefix(text.starts_with('#') ? 1 : 0);
    return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

Store::Store(const std::filesystem::path& path, Mode mode)
    : m_database(std::make_unique<Database>(path, mode == Mode::CreateIfMissing)) {}
Store::Store(Store&&) noexcept = default;
Store& Store::operator=(Store&&) noexcept = default;
Store::~Store() = default;

int64_t Store::beginRun(const RunSetting& setting) {
    const auto ifSharded = [&](int value) { return setting.shard.count > 1 ? std::optional(value) : std::nullopt; };
    int64_t run = 0;
    m_database->write([&] {
        run = m_database->execute(
            "INSERT INTO runs (name, started_at, shard, shard_count, suite, baseline) VALUES (?, ?, ?, ?, ?, ?)",
            nullIfEmpty(setting.name), timestamp(), ifSharded(setting.shard.index), ifSharded(setting.shard.count),
            nullIfEmpty(setting.suite), nullIfEmpty(setting.baseline));
        m_database->execute("INSERT INTO origins VALUES (lower(hex(randomblob(16))), ?)", run);
    });
    return run;
}

int64_t Store::save(int64_t run, const std::string& script, const Report& report,
                    const std::vector<CaseRecord>& cases) {
    const std::string json = toJson(report);
    int64_t id = 0;
    m_database->write([&] {
        id = m_database->execute(
            "INSERT INTO scripts (run_id, path, source_path, created_at, device, report) VALUES (?, ?, ?, ?, ?, ?)",
            run, script, report.scriptPath, report.createdAt, nullIfEmpty(factOf(report.environment, "device")), json);
        for (const CaseRecord& record : cases)
            m_database->execute("INSERT INTO cases (script_id, fusion, position, status, findings, notes, launches, "
                                "verdict, time_us, copy_us, eager_us, baseline_us, seconds) "
                                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                                id, record.fusion, record.position, std::string(nameOf(record.status)),
                                toJson(record.findings), toJson(record.notes), record.launches,
                                nullIfEmpty(record.verdict), record.timeUs, record.copyUs, record.eagerUs,
                                record.baselineUs, record.seconds);
    });
    return id;
}

void Store::finishRun(int64_t run, const std::vector<std::string>& notes) {
    m_database->write([&] {
        m_database->execute("UPDATE runs SET finished_at = ?, notes = ? WHERE id = ?", timestamp(), toJson(notes), run);
        joinShards(*m_database);
    });
}

int64_t Store::saveAsRun(const Report& report) {
    const std::string script = std::filesystem::path(report.scriptPath).filename();
    const int64_t run = beginRun({});
    const int64_t id = save(run, script, report, recordsOf(report, script));
    finishRun(run);
    return id;
}

std::vector<RunRecord> Store::runs() const {
    std::vector<RunRecord> runs;
    m_database->read([&] {
        for (auto rows = m_database->query(
                 "SELECT runs.id, name, started_at, finished_at IS NOT NULL, coalesce(shard, 1), "
                 "coalesce(shard_count, 1), count(cases.id), total(status NOT IN ('passed', 'new')), "
                 "group_concat(DISTINCT device), baseline, superseded, runs.notes, count(DISTINCT scripts.id), "
                 "min(path), coalesce(max(cases.notes) FILTER (WHERE instr(fusion, '(what-if)')), '[]') "
                 "FROM runs LEFT JOIN scripts ON runs.id = run_id "
                 "LEFT JOIN cases ON scripts.id = script_id GROUP BY runs.id ORDER BY started_at DESC, runs.id DESC");
             rows.executeStep();) {
            runs.push_back({.id = rows.getColumn(0).getInt64(),
                            .name = rows.getColumn(1).getString(),
                            .startedAt = rows.getColumn(2).getString(),
                            .finished = rows.getColumn(3).getInt() != 0,
                            .shard = {rows.getColumn(4).getInt(), rows.getColumn(5).getInt()},
                            .cases = rows.getColumn(6).getInt(),
                            .badCases = rows.getColumn(7).getInt(),
                            .devices = rows.getColumn(8).getString(),
                            .baseline = rows.getColumn(9).getString(),
                            .isSuperseded = rows.getColumn(10).getInt() != 0,
                            .notes = parseStored(*m_database, sentencesFromJson, rows.getColumn(11)),
                            .scripts = rows.getColumn(12).getInt(),
                            .firstScript = rows.getColumn(13).getString(),
                            .choices = choicesAmong(parseStored(*m_database, sentencesFromJson, rows.getColumn(14)))});
        }
    });
    return runs;
}

RunRecord Store::findRun(const std::string& nameOrId) const {
    const std::vector<RunRecord> all = runs();
    bool named = false;
    for (const RunRecord& run : all) {
        if (run.name.empty() || run.name != nameOrId)
            continue;
        if (run.isWhole())
            return run;
        named = true;
    }
    if (named)
        throw Error(ErrorKind::BadInput,
                    fmt::format("the run \"{}\" in {} is not whole: it never finished, lacks a "
                                "shard, or has shards of different suites (see `fuselens history`)",
                                nameOrId, m_database->name()));
    for (const RunRecord& run : all)
        if (nameOrId == std::to_string(run.id) || nameOrId == fmt::format("#{}", run.id))
            return run;
    throw Error(ErrorKind::BadInput,
                fmt::format("there is no run \"{}\" in {} (see `fuselens history`)", nameOrId, m_database->name()));
}

std::vector<StoredCase> Store::cases(int64_t run) const {
    return selectCases(*m_database, "WHERE run_id = ? ORDER BY path, cases.id", run);
}

std::vector<StoredCase> Store::recentCases(int limit) const {
    return selectCases(*m_database,
                       "WHERE position IS NOT NULL ORDER BY created_at DESC, script_id DESC, cases.id LIMIT ?", limit);
}

std::vector<StoredCase> Store::history(const std::string& scriptPath, const std::string& key) const {
    return selectCases(*m_database,
                       "WHERE source_path = ? AND fusion = ? AND position IS NOT NULL ORDER BY created_at, cases.id",
                       scriptPath, key);
}

Report Store::report(int64_t id) const {
    Report report;
    m_database->read([&] {
        SQLite::Statement rows = m_database->query("SELECT report FROM scripts WHERE id = ?", id);
        if (!rows.executeStep())
            throw Error(ErrorKind::BadInput, fmt::format("report {} is no longer in {}", id, m_database->name()));
        report = parseStored(*m_database, reportFromJson, rows.getColumn(0));
    });
    return report;
}

void Store::remove(const std::vector<int64_t>& runs) {
    if (runs.empty())
        return;
    m_database->write([&] {
        for (const int64_t run : runs)
            m_database->execute("DELETE FROM runs WHERE id = ?", run);
    });
    m_database->shrink();
}

int Store::merge(const Store& other) {
    std::vector<int64_t> runs;
    other.m_database->read([&] { runs = other.m_database->integers("SELECT id FROM runs ORDER BY id"); });
    int copied = 0;
    for (const int64_t run : runs)
        m_database->write([&] { copied += copyRun(*other.m_database, run, *m_database) ? 1 : 0; });
    m_database->write([&] { joinShards(*m_database); });
    return copied;
}

} // namespace fuselens
