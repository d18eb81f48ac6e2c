// The application's window: it shows what is open in the Workspace, and turns the user's commands into calls on it.
#pragma once

#include "app/window/lists.h"
#include "app/window/navigator.h"

#include <QMainWindow>

class QLabel;
class QMimeData;
class QStackedWidget;

namespace fuselens {

class Banner;
class ExperimentsPanel;
class Inspector;
class WelcomePage;

class MainWindow final : public QMainWindow {
    Q_OBJECT

public:
    /// Whether the layout and the recent files are read and kept. Screenshots neither use nor change them.
    enum class Memory { Keeps, Forgets };

    MainWindow(const Surroundings& surroundings, const Settings& settings, Memory memory);
    ~MainWindow() override;

    Workspace& workspace() { return m_workspace; }
    PanelGroup& panels() { return m_panels; }
    Navigator& navigator() { return m_navigator; }
    /// Returns the Selection as experiments and exports need it, in Fuselens's own segments.
    Selection ownSelection() const;
    Inspector& inspector() { return *m_inspector; }
    ExperimentsPanel& experiments() { return *m_experiments; }
    /// Returns true if nothing is being read, run, laid out or drawn.
    bool isSettled() const;

    // Commands of the menus.
    void open(const QStringList& paths);
    void chooseFiles();
    void chooseFolder();
    /// Checks or profiles the current script, or all of them while a folder's own row is the Scope.
    void run(Request::Action action);
    /// Profiles beside another compiler. With no GPU, Inductor still plans its kernels.
    void runBeside(const std::string& compiler);
    void chooseReportFile();
    void openSampleRun();
    void paste();
    void find();
    void changeSettings(const Settings& settings);
    const QStringList& recentFiles() const { return m_recentFiles; }
    const std::vector<RecentRun>& recentRuns() const { return m_recentRuns; }
    void setRecentFiles(const QStringList& paths);

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    void makeStatusBar();
    void connectWorkspace();
    void connectPanels();
    void connectExperiments();
    void openData(const QMimeData* data);
    void showCurrent();
    void showFailure(const Document* document);
    void showRecentRuns();
    void showHistory();
    void showOutput();

    Memory m_memory;
    PanelGroup m_panels;
    Workspace m_workspace;
    Navigator m_navigator;
    Banner* m_banner;
    QStackedWidget* m_pages;
    WelcomePage* m_welcome;
    Inspector* m_inspector;
    ExperimentsPanel* m_experiments;
    QLabel* m_provenance; ///< The status line, which says whose kernels are on screen.
    QStringList m_recentFiles;
    std::vector<StoredCase> m_history;
    std::vector<RecentRun> m_recentRuns;
    Shown m_historyIsOf;
    QString m_shownFailure;
};

} // namespace fuselens
