// A connection to a results database whose identity, soundness and version have been checked.
#pragma once

#include "engine/platform/error.h"

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Statement.h>

#include <filesystem>
#include <functional>
#include <optional>

namespace fuselens {

class Database {
public:
    /// An older file is migrated at once if `create` is set, and otherwise at the first write.
    Database(const std::filesystem::path& path, bool create);

    const std::string& name() const { return m_name; }

    /// Runs `work`, turning SQLite's exceptions into Errors.
    void read(const std::function<void()>& work) const;
    /// Does the same in one transaction, which waits for other writers.
    void write(const std::function<void()>& work);

    // These are for use inside `read` and `write`. An empty optional binds as NULL.
    SQLite::Statement query(const std::string& sql, const auto&... values) const {
        SQLite::Statement statement(*m_connection, sql);
        [[maybe_unused]] int index = 0;
        (bind(statement, ++index, values), ...);
        return statement;
    }
    /// Gives the id of the last row that was inserted.
    int64_t execute(const std::string& sql, const auto&... values) {
        query(sql, values...).exec();
        return m_connection->getLastInsertRowid();
    }
    /// Returns the first column of every row.
    std::vector<int64_t> integers(const std::string& sql, const auto&... values) const {
        std::vector<int64_t> column;
        for (SQLite::Statement rows = query(sql, values...); rows.executeStep();)
            column.push_back(rows.getColumn(0).getInt64());
        return column;
    }
    /// Returns free pages to the file system.
    void shrink();

private:
    static void bind(SQLite::Statement& statement, int index, const auto& value) { statement.bind(index, value); }
    template <class T>
    static void bind(SQLite::Statement& statement, int index, const std::optional<T>& value) {
        if (value)
            statement.bind(index, *value);
    }

    void open(const std::string& file, bool create);
    /// Returns false for an empty file, which a writer leaves if it is killed at once.
    bool checkIdentity() const;
    void checkSoundness() const;
    int version() const;
    void useCopyInMemory();
    void migrate();

    std::string m_name;
    bool m_isCopy = false; ///< The connection is to a migrated copy of an older file.
    std::optional<SQLite::Database> m_connection;
};

} // namespace fuselens
