// The results database: one SQLite file that is whole whenever no write is under way, so it can be copied as it is.
// Any number of processes may use it at once; one Store serves one thread at a time. Every failure is an Error that
// names the file.
#pragma once

#include "app/store/records.h"

#include <filesystem>
#include <memory>

namespace fuselens {

class Database;

/// Returns fuselens/runs.db in the user's XDG data folder.
std::filesystem::path defaultDatabasePath();

/// Whether `text` has the form of a run's number, "7" or "#7". A new run may not have such a name.
bool isRunNumber(std::string_view text);

class Store {
public:
    enum class Mode { Existing, CreateIfMissing };

    /// Reads the whole file once to check it. One that is newer, damaged or not ours is refused and left untouched.
    explicit Store(const std::filesystem::path& path, Mode mode = Mode::Existing);
    Store(Store&&) noexcept;
    Store& operator=(Store&&) noexcept;
    ~Store();

    int64_t beginRun(const RunSetting& setting);
    /// Saves in one transaction, so the cases are on disk once it returns. Gives the id of the Report.
    int64_t save(int64_t run, const std::string& script, const Report& report, const std::vector<CaseRecord>& cases);
    /// A shard that completes its set is joined with the others into one run.
    void finishRun(int64_t run, const std::vector<std::string>& notes = {});
    /// Begins, saves and finishes a nameless run of one script.
    int64_t saveAsRun(const Report& report);

    /// Lists the runs, newest first.
    std::vector<RunRecord> runs() const;
    /// Finds the newest whole run of that name, or else the run of that number, written "7" or "#7".
    RunRecord findRun(const std::string& nameOrId) const;
    /// Lists a run's cases by script, and then in the order in which they were saved.
    std::vector<StoredCase> cases(int64_t run) const;
    /// Lists the cases that have a fusion to show, newest first.
    std::vector<StoredCase> recentCases(int limit) const;
    /// Lists every stored case of one fusion, oldest first. `scriptPath` is the Report's; for `key`, see `fusionKeys`.
    std::vector<StoredCase> history(const std::string& scriptPath, const std::string& key) const;
    Report report(int64_t id) const;

    /// Gives the freed space back to the file system.
    void remove(const std::vector<int64_t>& runs);
    /// Copies the runs that are not here yet, each in one transaction, and joins shards. Gives their number.
    int merge(const Store& other);

private:
    std::unique_ptr<Database> m_database;
};

} // namespace fuselens
