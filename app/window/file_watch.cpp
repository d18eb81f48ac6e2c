#include "app/window/file_watch.h"

#include <QFileInfo>

namespace fuselens {
namespace {

/// An editor saves in several steps; a file has changed once it has been left alone for this long.
constexpr std::chrono::milliseconds settlingTime(200);

} // namespace

FileWatch::FileWatch() {
    m_settling.setSingleShot(true);
    connect(&m_watcher, &QFileSystemWatcher::fileChanged, this, &FileWatch::note);
    connect(&m_watcher, &QFileSystemWatcher::directoryChanged, this, &FileWatch::findReturnedFiles);
    connect(&m_settling, &QTimer::timeout, this, [this] {
        findReturnedFiles();
        for (const QString& path : std::exchange(m_changed, {}) & m_paths)
            Q_EMIT changed(path);
    });
}

void FileWatch::watch(const QString& path) {
    m_paths << path;
    m_watcher.addPaths({path, QFileInfo(path).path()});
}

void FileWatch::forget(const QString& path) {
    m_paths.remove(path);
    if (m_watcher.files().contains(path))
        m_watcher.removePath(path);
}

void FileWatch::note(const QString& path) {
    m_changed << path;
    m_settling.start(settlingTime);
}

void FileWatch::findReturnedFiles() {
    const QStringList watched = m_watcher.files();
    for (const QString& path : std::as_const(m_paths))
        if (!watched.contains(path) && QFileInfo::exists(path) && m_watcher.addPath(path))
            note(path);
}

} // namespace fuselens
