// The window's use of a results database. All of it happens off the window's thread, since another process may hold
// the file, and every failure arrives as the signal `failed`.
#pragma once

#include "app/job/report_files.h"
#include "app/store/store.h"
#include "app/window/worker.h"

namespace fuselens {

struct StoredReport : NamedReport {
    qint64 id = -1;
};

class Archive final : public QObject {
    Q_OBJECT

public:
    /// The file is not made until there is a run to save.
    explicit Archive(const QString& path);

    /// Turns to another database; if that one is refused, stays with this one. Then calls `onOpen`.
    void open(const QString& path, std::function<void()> onOpen);
    void refresh();
    void save(const std::shared_ptr<const Report>& report, std::function<void(qint64 id)> onSaved);
    /// Stores several scripts as one run. `onSaved` gets them back with their ids.
    void saveRun(std::vector<StoredReport> reports, std::function<void(const std::vector<StoredReport>&)> onSaved);
    void loadRun(qint64 run, std::function<void(const std::vector<StoredReport>&)> onLoaded);
    void loadHistory(const std::string& scriptPath, const std::string& key,
                     std::function<void(const std::vector<StoredCase>&)> onLoaded);

    const QString& path() const { return m_path; }
    /// Lists the newest first.
    const std::vector<StoredCase>& recent() const { return m_recent; }
    bool isBusy() const { return m_worker.isBusy(); }

Q_SIGNALS:
    void recentChanged();
    void failed(const QString& message);

private:
    Worker::Continuation listRecent();

    QString m_path;
    std::vector<StoredCase> m_recent;
    // For the worker alone.
    std::filesystem::path m_storePath;
    std::optional<Store> m_store;
    Worker m_worker;
};

} // namespace fuselens
