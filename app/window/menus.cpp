#include "app/window/menus.h"

#include "app/system/machine.h"
#include "app/window/experiment_dialog.h"
#include "app/window/experiments_panel.h"
#include "app/window/inspector.h"
#include "app/window/main_window.h"
#include "engine/report/sentences.h"
#include "views/graph/graph_panel.h"
#include "views/graph/graph_view.h"
#include "views/model/text.h"
#include "views/panels/compiler_bar.h"
#include "views/widgets/controls.h"

#include <QActionGroup>
#include <QApplication>
#include <QMenuBar>
#include <QMessageBox>
#include <QToolBar>

namespace fuselens {
namespace {

/// In a menu, an ampersand would underline the letter after it.
QString menuText(QString text) {
    return text.replace('&', "&&");
}

/// Lists one Document for each open file or folder: the current one, or else one that was chosen, or else the first.
std::vector<const Document*> openFilesOf(const Workspace& workspace) {
    std::map<int, const Document*> byGroup;
    for (const Document& document : workspace.documents()) {
        const Document*& listed = byGroup.emplace(document.group, &document).first->second;
        if (&document == workspace.current() ||
            (document.isChosen && !listed->isChosen && listed != workspace.current()))
            listed = &document;
    }
    std::vector<const Document*> files;
    files.reserve(byGroup.size());
    for (const auto& [group, document] : byGroup)
        files.push_back(document);
    return files;
}

void listOpenFiles(QMenu* menu, Workspace* workspace) {
    QObject::connect(menu, &QMenu::aboutToShow, workspace, [=] {
        menu->clear();
        for (const Document* document : openFilesOf(*workspace)) {
            QAction* action = menu->addAction(
                menuText(document->groupTitle), workspace,
                [workspace, id = document->id, fusion = document->fusion] { workspace->choose(id, fusion); });
            action->setCheckable(true);
            action->setChecked(document == workspace->current());
        }
    });
}

void showNextFile(Workspace& workspace) {
    const std::vector<const Document*> files = openFilesOf(workspace);
    const Document* const next =
        files[(std::ranges::find(files, workspace.current()) - files.begin() + 1) % files.size()];
    workspace.choose(next->id, next->fusion);
}

QKeySequence shortcutOfPanel(const QString& name) {
    static const QStringList numbered = {"output", "overview", "findings", "details", "script",
                                         "code",   "timing",   "check",    "host",    "history"};
    if (numbered.contains(name))
        return {QString("Alt+%1").arg(numbered.indexOf(name))};
    return name == "graph" ? QKeySequence("Ctrl+G") : QKeySequence();
}

/// It is gone once the menus are built, so a command captures copies of its pointers, and never `this`.
class Menus {
public:
    Menus(MainWindow& window, QToolBar& strip) : m_window(&window), m_workspace(&window.workspace()), m_strip(strip) {}

    void addFile() {
        QMenu* menu = m_window->menuBar()->addMenu("&File");
        MainWindow* const window = m_window;
        QAction* open = add(menu, "&Open…", QKeySequence::Open, [=] { window->chooseFiles(); });
        add(menu, "Open a &folder…", QKeySequence("Ctrl+Shift+O"), [=] { window->chooseFolder(); });
        QMenu* recent = menu->addMenu("Open &recent");
        QObject::connect(menu, &QMenu::aboutToShow, window, [=] {
            recent->clear();
            recent->setEnabled(!window->recentFiles().isEmpty());
            for (const QString& path : window->recentFiles())
                recent->addAction(menuText(path), window, [=] { window->open({path}); });
            recent->addSeparator();
            recent->addAction("&Clear the list", window, [=] { window->setRecentFiles({}); });
        });
        addRecentRuns(menu);
        add(menu, "Open the sample &H100 run", {}, [=] { window->openSampleRun(); });
        menu->addSeparator();
        QMenu* files = menu->addMenu("S&witch to");
        listOpenFiles(files, m_workspace);
        needsDocument(files->menuAction());
        needsDocument(add(menu, "&Next file", QKeySequence("Ctrl+Tab"), [=] { showNextFile(window->workspace()); }));
        QAction* reload = add(menu, "Re&load", Qt::Key_F5, [=] { window->workspace().reload(); });
        reload->setShortcuts({Qt::Key_F5, QKeySequence("Ctrl+R")});
        needsDocument(reload);
        needsAnyFusion(add(menu, "&Save the Report as…", QKeySequence::Save, [=] { window->chooseReportFile(); }));
        needsFusion(add(menu, "&Export…", QKeySequence("Ctrl+E"),
                        [=] { showExportDialog(window->workspace(), window->ownSelection().segment, window); }));
        needsDocument(add(menu, "&Close", QKeySequence("Ctrl+W"), [=] { window->workspace().close(); }));
        menu->addSeparator();
        add(menu, "&Quit", QKeySequence("Ctrl+Q"), [=] { window->close(); });
        addToStrip(open, "open");
    }

    void addEdit() {
        QMenu* menu = m_window->menuBar()->addMenu("&Edit");
        MainWindow* const window = m_window;
        add(menu, "&Copy", QKeySequence::Copy, [] {
            if (QWidget* focused = QApplication::focusWidget();
                focused && focused->metaObject()->indexOfMethod("copy()") >= 0)
                QMetaObject::invokeMethod(focused, "copy");
        });
        add(menu, "&Paste a script or Report", QKeySequence::Paste, [=] { window->paste(); });
        needsDocument(add(menu, "&Find", QKeySequence::Find, [=] { window->find(); }));
        menu->addSeparator();
        add(menu, "&Settings…", QKeySequence("Ctrl+,"), [=] {
            if (const auto settings = editSettings(window->workspace().settings(), window))
                window->changeSettings(*settings);
        });
    }

    void addView() {
        QMenu* menu = m_window->menuBar()->addMenu("&View");
        Inspector* const inspector = &m_window->inspector();
        GraphView* const graph = inspector->graph->view();
        for (const PaneGrid::Tab& tab : inspector->tabs()) {
            QAction* action = add(menu, tab.title, shortcutOfPanel(tab.name), [=] { inspector->raisePanel(tab.name); });
            const auto enable = [=, workspace = m_workspace] {
                action->setEnabled(workspace->current() && inspector->isAvailable(tab.name));
            };
            enable();
            QObject::connect(m_workspace, &Workspace::changed, action, enable);
            QObject::connect(inspector, &PaneGrid::availabilityChanged, action, enable);
        }
        menu->addSeparator();
        needsFusion(add(menu, "Next &compiler", QKeySequence("Ctrl+K"), [=] { inspector->compilers->showNext(); }));
        needsDocument(add(menu, "&Reset the layout", {}, [=] { inspector->resetLayout(); }));
        menu->addSeparator();
        QAction* zoomIn = add(menu, "Zoom &in", {}, [=] { graph->zoomIn(); });
        zoomIn->setShortcuts({QKeySequence("Ctrl++"), QKeySequence("Ctrl+=")});
        needsDocument(zoomIn);
        needsDocument(add(menu, "Zoom &out", QKeySequence::ZoomOut, [=] { graph->zoomOut(); }));
        needsDocument(add(menu, "&Fit the graph", QKeySequence("Ctrl+0"), [=] { graph->fit(); }));
        menu->addSeparator();
        addThemes(menu->addMenu("&Theme"));
    }

    void addRun() {
        QMenu* menu = m_window->menuBar()->addMenu("&Run");
        Workspace* const workspace = m_workspace;
        MainWindow* const window = m_window;
        QAction* check = add(menu, "&Check", Qt::Key_F6, [=] { window->run(Request::Action::Check); });
        QAction* profile = add(menu, "&Profile", Qt::Key_F7, [=] { window->run(Request::Action::Profile); });
        needsFusion(add(menu, "Profile beside n&vFuser", {}, [=] { window->runBeside("nvfuser"); }));
        needsFusion(add(menu, "Profile beside &Inductor", {}, [=] { window->runBeside("inductor"); }));
        needsFusion(add(menu, "Profile with &hardware counters", QKeySequence("Ctrl+Shift+F7"), [=] {
            workspace->run(Request::Action::Profile, {.counters = true});
            window->inspector().raisePanel("details", Inspector::Focus::Stays);
        }));
        for (const auto& [text, keys, action] : {std::tuple("Check all scripts", "Ctrl+F6", Request::Action::Check),
                                                 {"Profile &all scripts", "Ctrl+F7", Request::Action::Profile}})
            enableIf(add(menu, text, QKeySequence(keys), [workspace, wanted = action] { workspace->runAll(wanted); }),
                     [workspace](const Document& document) { return workspace->groupOf(document).size() > 1; });
        QAction* cancel = add(menu, "Ca&ncel", Qt::Key_Escape, [=] { workspace->cancel(); });
        addCompare(menu);
        addExperiments(menu);
        needsAnyFusion(check);
        needsAnyFusion(profile);
        cancel->setEnabled(false);
        QObject::connect(&workspace->jobs(), &JobQueue::busyChanged, cancel,
                         [=] { cancel->setEnabled(workspace->jobs().isBusy()); });
        addToStrip(check, "check");
        addToStrip(profile, "profile");
        addToStrip(cancel, "stop");
    }

    void addHelp() {
        QMenu* menu = m_window->menuBar()->addMenu("&Help");
        MainWindow* const window = m_window;
        add(menu, "&Mouse and keys", QKeySequence::HelpContents, [=] {
            QMessageBox::about(
                window, "Mouse and keys",
                "<p><b>In the graph</b>, drag or scroll to pan, and Ctrl+scroll to zoom. Click a card or "
                "a cut to select it; double-click a card to open it. Right-click either for experiments.</p><p>The "
                "arrow keys step through "
                "cards, cuts and ops; with Shift they pan. Enter opens or closes a card. +, − and 0 zoom "
                "and fit.</p><p><b>Anywhere</b>, Ctrl+F searches the Overview, the graph, the source or the code, "
                "whichever has the focus, and Alt+1 to Alt+0 go to the panels.</p><p><b>Drag a tab</b> to another "
                "pane, or double-click it to fill the window. Right-click a table's heading to choose its "
                "columns.</p>");
        });
        add(menu, "&About Fuselens", {}, [=] {
            QMessageBox::about(window, "About Fuselens",
                               "<b>Fuselens " + qt(fuselensVersion()) + "</b><p>A fusion inspector and profiler. " +
                                   qt(provenanceOfDocument(true)) +
                                   "</p><p>MIT licence. Built on Qt and Graphviz.</p>");
        });
    }

private:
    QAction* add(QMenu* menu, const QString& text, const QKeySequence& shortcut, const std::function<void()>& command) {
        return menu->addAction(text, shortcut, m_window, command);
    }

    void enableIf(QAction* action, const std::function<bool(const Document&)>& holds) {
        action->setEnabled(false);
        QObject::connect(m_workspace, &Workspace::changed, action, [action, holds, workspace = m_workspace] {
            action->setEnabled(workspace->current() && holds(*workspace->current()));
        });
    }
    void needsDocument(QAction* action) {
        enableIf(action, [](const Document&) { return true; });
    }
    void needsFusion(QAction* action) {
        enableIf(action, [](const Document& document) { return !document.report->fusions.empty(); });
    }

    void needsAnyFusion(QAction* action) {
        enableIf(action, [workspace = m_workspace](const Document& document) {
            return std::ranges::any_of(workspace->groupOf(document), [](const Document* each) {
                return !each->report->fusions.empty() || each->report->model;
            });
        });
    }

    void addRecentRuns(QMenu* menu) {
        static constexpr size_t maxRuns = 15;
        constexpr int maxWidth = 560;
        QMenu* runs = menu->addMenu("Recent r&uns");
        QObject::connect(menu, &QMenu::aboutToShow, m_window, [runs, window = m_window] {
            runs->clear();
            runs->setEnabled(!window->recentRuns().empty());
            for (size_t i = 0; i < std::min(window->recentRuns().size(), maxRuns); ++i) {
                const RecentRun& run = window->recentRuns()[i];
                const QString text = qt(run.line[0].text + " · " + run.line[1].text).simplified();
                runs->addAction(menuText(runs->fontMetrics().elidedText(text, Qt::ElideMiddle, maxWidth)), window,
                                [window, stored = run.first] { window->workspace().openStoredRun(stored, false); });
            }
        });
    }

    void addToStrip(QAction* action, const QString& iconName) {
        action->setIcon(icon(iconName));
        action->setToolTip(action->iconText() + " (" + action->shortcut().toString(QKeySequence::NativeText) + ")");
        m_strip.setToolButtonStyle(Qt::ToolButtonTextUnderIcon);
        m_strip.setIconSize({18, 18});
        m_strip.addAction(action);
        m_strip.widgetForAction(action)->setAccessibleName(action->iconText());
    }

    void addCompare(QMenu* menu) {
        menu->addSeparator();
        QMenu* others = menu->addMenu("C&ompare with");
        Workspace* const workspace = m_workspace;
        QObject::connect(menu, &QMenu::aboutToShow, workspace, [=] {
            others->clear();
            for (const Document& other : workspace->documents())
                if (&other != workspace->current())
                    others->addAction(menuText(other.title), workspace, [=] { workspace->compareWith(other); });
            if (others->isEmpty())
                others->addAction("Open a second script or run first")->setEnabled(false);
        });
    }

    void addExperiments(QMenu* menu) {
        MainWindow* const window = m_window;
        needsFusion(add(menu, "&What if…", Qt::Key_F8, [=] { window->experiments().offer(); }));
        needsFusion(add(menu, "&Tune every fusion", QKeySequence("Shift+F7"),
                        [=] { window->workspace().run(Request::Action::Profile, {.tunes = true}); }));
        needsFusion(add(menu, "&Sweep…", Qt::Key_F9, [=] { window->experiments().askForSweep(); }));
        needsFusion(add(menu, "&Minimize…", QKeySequence("Shift+F9"),
                        [=] { showMinimizeDialog(window->workspace(), window); }));
    }

    void addThemes(QMenu* menu) {
        auto* group = new QActionGroup(menu);
        MainWindow* const window = m_window;
        for (const auto& [name, appearance] :
             {std::pair("&System", Appearance::System), {"&Light", Appearance::Light}, {"&Dark", Appearance::Dark}}) {
            QAction* action = add(menu, name, {}, [window, chosen = appearance] {
                Settings settings = window->workspace().settings();
                settings.appearance = chosen;
                window->changeSettings(settings);
            });
            action->setCheckable(true);
            action->setChecked(appearance == m_workspace->settings().appearance);
            group->addAction(action);
        }
    }

    MainWindow* m_window;
    Workspace* m_workspace;
    QToolBar& m_strip;
};

} // namespace

QWidget* makeOpenFilesButton(MainWindow& window) {
    Workspace* const workspace = &window.workspace();
    QToolButton* button = makeButton("layers", "Switch between open files");
    button->setPopupMode(QToolButton::InstantPopup);
    button->setMenu(new QMenu(button));
    listOpenFiles(button->menu(), workspace);
    QObject::connect(workspace, &Workspace::changed, button,
                     [=] { button->setVisible(openFilesOf(*workspace).size() > 1); });
    return button;
}

void addMenus(MainWindow& window, QToolBar& strip) {
    Menus menus(window, strip);
    menus.addFile();
    menus.addEdit();
    menus.addView();
    menus.addRun();
    menus.addHelp();
}

} // namespace fuselens
