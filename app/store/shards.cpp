#include "app/store/shards.h"

#include <fmt/core.h>

#include <set>

namespace fuselens {
namespace {

/// A condition that holds for the runs in the same set of shards as the run ?1.
constexpr std::string_view inSameSet =
    "NOT superseded AND (name, shard_count, suite) IS (SELECT name, shard_count, suite FROM runs WHERE id = ?1)";

void join(Database& database, const std::vector<int64_t>& shards) {
    const int64_t whole = shards.front();
    database.execute(fmt::format("UPDATE runs SET superseded = 1 WHERE {}", inSameSet), whole);
    for (const int64_t shard : shards) {
        if (shard == whole)
            continue;
        // Shards that saw different files may both hold a script. Neither is dropped: the set stays unjoined.
        if (!database
                 .integers(
                     "SELECT 1 FROM scripts WHERE run_id = ? AND path IN (SELECT path FROM scripts WHERE run_id = ?)",
                     shard, whole)
                 .empty()) {
            database.execute("ROLLBACK TO joining");
            return;
        }
        database.execute("UPDATE scripts SET run_id = ? WHERE run_id = ?", whole, shard);
        database.execute("UPDATE origins SET run_id = ? WHERE run_id = ?", whole, shard);
        database.execute("UPDATE runs SET shard = NULL, shard_count = NULL, superseded = 0, "
                         "(started_at, finished_at, notes) = (SELECT min(started_at), max(finished_at), "
                         "json_group_array(DISTINCT value) FILTER (WHERE value IS NOT NULL) "
                         "FROM runs AS part LEFT JOIN json_each(part.notes) WHERE part.id IN (?1, ?2)) WHERE id = ?1",
                         whole, shard);
        database.execute("DELETE FROM runs WHERE id = ?", shard);
    }
}

/// Inserts the current row of `rows` into `table`, without its first column, the id, and with `parent` as the value of
/// `parentColumn`. Gives the new id.
int64_t insertCopy(Database& into, std::string_view table, SQLite::Statement& rows, std::string_view parentColumn = {},
                   int64_t parent = 0) {
    std::string names;
    std::string places;
    for (int column = 1; column < rows.getColumnCount(); ++column) {
        names += fmt::format("{}\"{}\"", column > 1 ? ", " : "", rows.getColumnName(column));
        places += column > 1 ? ", ?" : "?";
    }
    SQLite::Statement insert = into.query(fmt::format("INSERT INTO {} ({}) VALUES ({})", table, names, places));
    for (int column = 1; column < rows.getColumnCount(); ++column) {
        const SQLite::Column value = rows.getColumn(column);
        if (parentColumn == rows.getColumnName(column))
            insert.bind(column, parent);
        else if (value.isInteger())
            insert.bind(column, value.getInt64());
        else if (value.isFloat())
            insert.bind(column, value.getDouble());
        else if (!value.isNull())
            insert.bind(column, value.getString());
    }
    insert.exec();
    return into.integers("SELECT last_insert_rowid()").front();
}

} // namespace

void joinShards(Database& database) {
    const std::string finishedShards =
        fmt::format("SELECT id FROM (SELECT id, finished_at, row_number() OVER (PARTITION BY shard ORDER BY "
                    "started_at DESC, id DESC) AS age FROM runs WHERE {}) "
                    "WHERE age = 1 AND finished_at IS NOT NULL ORDER BY id DESC",
                    inSameSet);
    for (const int64_t member : database.integers("SELECT max(id) FROM runs WHERE name IS NOT NULL AND shard_count > 1 "
                                                  "AND NOT superseded GROUP BY name, shard_count, suite")) {
        const std::vector<int64_t> shards = database.integers(finishedShards, member);
        if (std::ssize(shards) != database.integers("SELECT shard_count FROM runs WHERE id = ?", member).front())
            continue;
        database.execute("SAVEPOINT joining");
        join(database, shards);
        database.execute("RELEASE joining");
    }
}

bool copyRun(const Database& from, int64_t run, Database& into) {
    std::vector<std::string> origins;
    for (auto rows = from.query("SELECT uuid FROM origins WHERE run_id = ?", run); rows.executeStep();)
        origins.push_back(rows.getColumn(0).getString());
    std::set<int64_t> earlierCopies;
    bool complete = true;
    for (const std::string& origin : origins) {
        auto rows = into.query("SELECT id, finished_at FROM origins JOIN runs ON id = run_id WHERE uuid = ?", origin);
        const bool found = rows.executeStep();
        if (found)
            earlierCopies.insert(rows.getColumn(0).getInt64());
        complete = complete && found && !rows.getColumn(1).isNull();
    }
    SQLite::Statement runs = from.query("SELECT * FROM runs WHERE id = ?", run);
    if (complete || !runs.executeStep())
        return false;
    if (runs.getColumn("finished_at").isNull() && !earlierCopies.empty()) {
        const std::string count = "SELECT count(*) FROM scripts WHERE run_id = ?";
        if (from.integers(count, run).front() <= into.integers(count, *earlierCopies.begin()).front())
            return false;
    }
    for (const int64_t earlier : earlierCopies)
        into.execute("DELETE FROM runs WHERE id = ?", earlier);

    const int64_t copy = insertCopy(into, "runs", runs);
    for (const std::string& origin : origins)
        into.execute("INSERT INTO origins VALUES (?, ?)", origin, copy);
    for (auto scripts = from.query("SELECT * FROM scripts WHERE run_id = ? ORDER BY id", run); scripts.executeStep();) {
        const int64_t script = insertCopy(into, "scripts", scripts, "run_id", copy);
        for (auto cases =
                 from.query("SELECT * FROM cases WHERE script_id = ? ORDER BY id", scripts.getColumn(0).getInt64());
             cases.executeStep();)
            insertCopy(into, "cases", cases, "script_id", script);
    }
    return true;
}

} // namespace fuselens
