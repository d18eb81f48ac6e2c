// Tells when a file has changed, however it was saved: in place, by renaming another over it, or by removing it and
// making it again. QFileSystemWatcher alone loses sight of the file in the last two.
#pragma once

#include <QFileSystemWatcher>
#include <QSet>
#include <QTimer>

namespace fuselens {

class FileWatch final : public QObject {
    Q_OBJECT

public:
    FileWatch();

    /// `path` is absolute.
    void watch(const QString& path);
    void forget(const QString& path);

Q_SIGNALS:
    void changed(const QString& path);

private:
    void note(const QString& path);
    void findReturnedFiles();

    QFileSystemWatcher m_watcher;
    QSet<QString> m_paths;
    QSet<QString> m_changed;
    QTimer m_settling;
};

} // namespace fuselens
