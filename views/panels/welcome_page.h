// What the window shows while nothing is open: how to begin, the samples, and recent files and runs.
#pragma once

#include "engine/report/table.h"

#include <QFrame>

namespace fuselens {

class TableView;

class WelcomePage final : public QFrame {
    Q_OBJECT

public:
    explicit WelcomePage(const QString& samplesFolder);
    void setRecentFiles(const QStringList& paths);
    void setRecentRuns(std::vector<Line> rows);

Q_SIGNALS:
    void openWanted();
    void folderWanted();
    void sampleRunWanted();
    void fileChosen(const QString& path);
    void runChosen(qint64 key);

private:
    QStringList m_samples;
    QStringList m_recentFiles;
    TableView* m_recentList;
    TableView* m_runList;
};

} // namespace fuselens
