#include "app/window/archive.h"

#include "engine/platform/error.h"

#include <algorithm>

namespace fuselens {
namespace {

/// This counts fusions, and a folder's run may have hundreds. A higher limit slows the window's start.
constexpr int recentLimit = 1000;

} // namespace

Archive::Archive(const QString& path) : m_path(path), m_storePath(path.toStdString()) {
    connect(&m_worker, &Worker::failed, this, &Archive::failed);
    refresh();
}

Worker::Continuation Archive::listRecent() {
    return [this, recent = m_store->recentCases(recentLimit)] {
        m_recent = recent;
        Q_EMIT recentChanged();
    };
}

void Archive::open(const QString& path, std::function<void()> onOpen) {
    m_worker.run([this, path, onOpen = std::move(onOpen)]() -> Worker::Continuation {
        m_store = Store(path.toStdString());
        m_storePath = path.toStdString();
        return [this, path, onOpen, showRecent = listRecent()] {
            m_path = path;
            showRecent();
            onOpen();
        };
    });
}

void Archive::refresh() {
    m_worker.run([this]() -> Worker::Continuation {
        if (!m_store && std::filesystem::exists(m_storePath))
            m_store = Store(m_storePath);
        return m_store ? listRecent() : nullptr;
    });
}

void Archive::save(const std::shared_ptr<const Report>& report, std::function<void(qint64)> onSaved) {
    m_worker.run([this, report, onSaved = std::move(onSaved)]() -> Worker::Continuation {
        if (!m_store)
            m_store = Store(m_storePath, Store::Mode::CreateIfMissing);
        const qint64 id = m_store->saveAsRun(*report);
        return [onSaved, id, showRecent = listRecent()] {
            onSaved(id);
            showRecent();
        };
    });
}

void Archive::saveRun(std::vector<StoredReport> reports,
                      std::function<void(const std::vector<StoredReport>&)> onSaved) {
    m_worker.run([this, reports = std::move(reports), onSaved = std::move(onSaved)]() mutable -> Worker::Continuation {
        if (!m_store)
            m_store = Store(m_storePath, Store::Mode::CreateIfMissing);
        const int64_t run = m_store->beginRun({});
        for (StoredReport& each : reports)
            each.id = m_store->save(run, each.name, *each.report, recordsOf(*each.report, each.name));
        m_store->finishRun(run);
        return [onSaved, reports, showRecent = listRecent()] {
            onSaved(reports);
            showRecent();
        };
    });
}

void Archive::loadRun(qint64 run, std::function<void(const std::vector<StoredReport>&)> onLoaded) {
    m_worker.run([this, run, onLoaded = std::move(onLoaded)]() -> Worker::Continuation {
        ensure(m_store.has_value(), "a stored run comes from an open database");
        std::vector<StoredReport> reports;
        for (const StoredCase& stored : m_store->cases(run))
            if (stored.record.position && std::ranges::count(reports, stored.report, &StoredReport::id) == 0)
                reports.push_back(
                    {{stored.record.script, std::make_shared<Report>(m_store->report(stored.report))}, stored.report});
        return [onLoaded, reports] { onLoaded(reports); };
    });
}

void Archive::loadHistory(const std::string& scriptPath, const std::string& key,
                          std::function<void(const std::vector<StoredCase>&)> onLoaded) {
    m_worker.run([this, scriptPath, key, onLoaded = std::move(onLoaded)]() -> Worker::Continuation {
        return [onLoaded, cases = m_store ? m_store->history(scriptPath, key) : std::vector<StoredCase>()] {
            onLoaded(cases);
        };
    });
}

} // namespace fuselens
