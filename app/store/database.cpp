#include "app/store/database.h"

#include "resources/resource.h"

#include <SQLiteCpp/Backup.h>
#include <fmt/core.h>
#include <sqlite3.h>

#include <array>

namespace fuselens {
namespace {

/// The Nth migration brings a database to version N.
constexpr std::array<std::string_view, 2> migrations = {"sql/001_runs.sql", "sql/002_batches.sql"};
constexpr int currentVersion = migrations.size();

/// The header's application id spells "FLns".
constexpr int applicationId = 0x464C6E73;
/// The wait for a lock is far longer than any one transaction, since SQLite's waiting is not fair among many writers.
constexpr int busyTimeoutMs = 120'000;

constexpr const char* inMemory = ":memory:";

Error refusal(const std::string& name, std::string_view cause) {
    return {ErrorKind::BadInput, fmt::format("{} {}; it was left untouched", name, cause)};
}

void checkVersion(const std::string& name, int version) {
    if (version > currentVersion)
        throw refusal(name, fmt::format("is from a newer Fuselens (its version is {}, and this one reads up to {})",
                                        version, currentVersion));
    if (version < 0)
        throw refusal(name, "is damaged: its version is negative");
}

Error translated(const std::string& name, const SQLite::Exception& exception) {
    switch (exception.getErrorCode() & 0xFF) {
    case SQLITE_ERROR: // Our own statements fail in this way only if the tables have been altered.
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB: return refusal(name, fmt::format("is damaged: {}", exception.what()));
    case SQLITE_CANTOPEN:
    case SQLITE_PERM:
    case SQLITE_READONLY: return {ErrorKind::BadInput, fmt::format("cannot use {}: {}", name, exception.what())};
    default:
        return {ErrorKind::Internal,
                fmt::format("{}: {}; what was saved before is intact (phase: saving)", name, exception.what())};
    }
}

} // namespace

Database::Database(const std::filesystem::path& path, bool create) : m_name(path.string()) {
    std::error_code ignored; // Opening the file reports whatever matters.
    if (create)
        std::filesystem::create_directories(path.parent_path(), ignored);
    else if (!std::filesystem::exists(path, ignored))
        throw Error(ErrorKind::BadInput, fmt::format("there is no database at {}", m_name));
    read([&] {
        // An absolute path cannot be mistaken for ":memory:" or a URI.
        open(std::filesystem::absolute(path), create);
        if (checkIdentity())
            checkSoundness();
        // Looking at an older file must not make it unreadable to the Fuselens that wrote it, and it may be read-only.
        if (version() < currentVersion && !create)
            useCopyInMemory();
        if (version() < currentVersion)
            migrate();
    });
    m_isCopy = m_connection->getFilename() == inMemory;
}

void Database::useCopyInMemory() {
    SQLite::Database file = std::move(*m_connection);
    open(inMemory, true);
    if (const int result = SQLite::Backup(*m_connection, file).executeStep(); result != SQLITE_DONE)
        throw SQLite::Exception("the database is locked", result);
}

void Database::open(const std::string& file, bool create) {
    // Even a reader opens for writing where it may, to roll back what a killed writer left.
    m_connection.emplace(file, SQLite::OPEN_READWRITE | (create ? SQLite::OPEN_CREATE : 0), busyTimeoutMs);
    sqlite3_db_config(m_connection->getHandle(), SQLITE_DBCONFIG_ENABLE_FKEY, 1, nullptr);
    sqlite3_db_config(m_connection->getHandle(), SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
}

bool Database::checkIdentity() const {
    // Any statement might recover or checkpoint a stranger's file, so the header is read raw. That goes through
    // SQLite's own descriptor, as closing a second one would drop this process's locks on the file.
    sqlite3_file* file = nullptr;
    sqlite3_file_control(m_connection->getHandle(), "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
    ensure(file != nullptr && file->pMethods != nullptr, "SQLite to have opened the file");
    sqlite3_int64 size = 0;
    if (file->pMethods->xFileSize(file, &size) == SQLITE_OK && size == 0)
        return false;
    std::array<unsigned char, 100> header{};
    file->pMethods->xRead(file, header.data(), header.size(), 0);
    const auto wordAt = [&](size_t offset) {
        return header[offset] << 24 | header[offset + 1] << 16 | header[offset + 2] << 8 | header[offset + 3];
    };
    constexpr size_t versionOffset = 60;
    constexpr size_t applicationOffset = 68;
    if (wordAt(applicationOffset) != applicationId) {
        // Another process may be rolling a first transaction back.
        if (file->pMethods->xFileSize(file, &size) == SQLITE_OK && size == 0)
            return false;
        throw refusal(m_name, "is not a Fuselens database");
    }
    checkVersion(m_name, wordAt(versionOffset));
    return true;
}

void Database::checkSoundness() const {
    SQLite::Statement check = query("PRAGMA quick_check(1)");
    const std::string answer = check.executeStep() ? check.getColumn(0).getString() : "";
    if (answer != "ok")
        throw refusal(m_name, fmt::format("is damaged: {}", answer.substr(answer.rfind('\n') + 1)));
}

int Database::version() const {
    const auto stored = static_cast<int>(integers("PRAGMA user_version").front());
    checkVersion(m_name, stored);
    return stored;
}

void Database::migrate() {
    // The journal stays the default rollback journal: a write-ahead log would be a second file to copy, and does not
    // work on the network file systems of clusters.
    write([&] {
        // The version is read again under the lock, as another process may have been quicker.
        for (int step = version(); step < currentVersion; ++step)
            m_connection->exec(std::string(resource(migrations[step])));
        m_connection->exec(
            fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", applicationId, currentVersion));
    });
}

void Database::read(const std::function<void()>& work) const {
    try {
        work();
    } catch (const SQLite::Exception& exception) {
        throw translated(m_name, exception);
    }
}

void Database::write(const std::function<void()>& work) {
    if (m_isCopy)
        *this = Database(m_name, true);
    read([&] {
        // A deferred transaction that later wants to write fails at once if another writer is waiting.
        m_connection->exec("BEGIN IMMEDIATE");
        try {
            work();
            m_connection->exec("COMMIT");
        } catch (...) {
            m_connection->tryExec("ROLLBACK");
            throw;
        }
    });
}

void Database::shrink() {
    // It needs room for a second copy. Without that, the free pages simply wait for later runs.
    m_connection->tryExec("VACUUM");
}

} // namespace fuselens
