// What the window shows while nothing is open: how to begin, the samples, and the files opened lately.
#pragma once

#include <QFrame>

namespace fuselens {

class TableView;

class WelcomePage final : public QFrame {
    Q_OBJECT

public:
    explicit WelcomePage(const QString& samplesFolder);
    void setRecentFiles(const QStringList& paths);

Q_SIGNALS:
    void openWanted();
    void sampleRunWanted();
    void fileChosen(const QString& path);

private:
    QStringList m_samples;
    QStringList m_recentFiles;
    TableView* m_recentList;
};

} // namespace fuselens
