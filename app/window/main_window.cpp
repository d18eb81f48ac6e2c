#include "app/window/main_window.h"

#include "app/window/experiments_panel.h"
#include "app/window/inspector.h"
#include "app/window/menus.h"
#include "app/window/script_questions.h"
#include "engine/report/sentences.h"
#include "views/code/code_panel.h"
#include "views/code/script_panel.h"
#include "views/graph/graph_panel.h"
#include "views/model/text.h"
#include "views/overview/findings_panel.h"
#include "views/overview/header_bar.h"
#include "views/overview/overview_panel.h"
#include "views/panels/banner.h"
#include "views/panels/compiler_bar.h"
#include "views/panels/welcome_page.h"
#include "views/widgets/controls.h"

#include <QApplication>
#include <QClipboard>
#include <QDropEvent>
#include <QFileDialog>
#include <QMimeData>
#include <QPlainTextEdit>
#include <QProgressBar>
#include <QScreen>
#include <QSettings>
#include <QStackedWidget>
#include <QStatusBar>
#include <QToolBar>

#include <algorithm>

namespace fuselens {
namespace {

constexpr int maxRecentFiles = 12;

QString pathText(const std::filesystem::path& path) {
    return qt(path.native());
}

bool plansWithoutGpu(const std::string& compiler) {
    return compiler == "inductor";
}

/// Returns the text of the button that runs the compiler on show, or nothing if it cannot be run here.
QString offerToRecord(const ShownFusion& shown, bool hasGpu) {
    if (!isPlanned(shown.fusion()) || std::ranges::count(runnableCompilers, shown.compiler()) == 0)
        return {};
    const QString label = qt(labelOfCompiler(shown.compiler()));
    if (hasGpu)
        return "Profile beside " + label;
    return plansWithoutGpu(shown.compiler()) ? "Plan with " + label : QString();
}

/// Returns a title and an explanation for a Document that has no graph to show.
std::pair<QString, QString> whyNoGraph(const Document& document, const ShownFusion& shown) {
    if (shown.index() < 0 && !document.report->fusions.empty())
        return {"No graph", "Fuselens fuses nothing in this part of the step. The Step tab shows its calls."};
    if (document.isWaiting)
        return {"Working…", "The status bar shows the phase. Esc cancels."};
    if (!shown.isOwn())
        return {qt("No kernels of " + labelOfCompiler(shown.compiler()) + " were recorded"),
                qt(howToRecord(shown.compiler()))};
    if (!shown.fusion().others.empty())
        return {"Fuselens has not planned this fusion",
                "A dump holds only its own compiler's kernels. Open the script, and pass the dump to --compare."};
    if (const JobFailure* failure = document.failureOf(document.fusion))
        return {"No graph", document.source == Document::Source::Script && failure->kind != ErrorKind::Missing
                                ? "Correct the script and save it, or press F5 to try again."
                                : "The message above says why. Press F5 to try again."};
    if (document.report->model && document.report->fusions.empty())
        return {"Nothing to fuse", "Every op is left to PyTorch. The Step tab gives the reasons."};
    return {"No graph", "No fusion was planned. Press F5 to try again."};
}

} // namespace

MainWindow::MainWindow(const Surroundings& surroundings, const Settings& settings, Memory memory)
    : m_memory(memory), m_workspace(surroundings, settings), m_navigator(m_workspace, m_panels), m_banner(new Banner),
      m_pages(new QStackedWidget), m_welcome(new WelcomePage(pathText(surroundings.installation.samples))),
      m_inspector(new Inspector(m_panels, pathText(surroundings.installation.layout))),
      m_experiments(new ExperimentsPanel(m_workspace, [this] { return ownSelection(); })),
      m_provenance(new ElidedLabel("muted")) {
    setWindowIcon(QIcon(":/icons/fuselens.svg"));
    setAcceptDrops(true);
    setContextMenuPolicy(Qt::NoContextMenu);
    m_pages->addWidget(m_welcome);
    m_pages->addWidget(m_inspector);
    setCentralWidget(new QWidget);
    QVBoxLayout* column = makeColumn(centralWidget());
    column->addWidget(m_banner);
    column->addWidget(m_pages, 1);

    m_inspector->addPanel(
        {"experiments", "Experiments", m_experiments, Inspector::Pane::BottomLeft, m_experiments->tools()}, "host");
    auto* header = new HeaderBar(makeOpenFilesButton(*this));
    m_panels.add(header);
    QToolBar* strip = addToolBar("Header");
    strip->setMovable(false);
    strip->addWidget(header);
    addMenus(*this, *strip);
    connect(m_pages, &QStackedWidget::currentChanged, strip, [strip](int page) { strip->setVisible(page != 0); });
    strip->hide();
    makeStatusBar();
    connectWorkspace();
    connectPanels();
    connectExperiments();

    resize(screen()->availableSize().boundedTo({1760, 1040}));
    if (memory == Memory::Keeps) {
        const QSettings kept;
        restoreGeometry(kept.value("window/geometry").toByteArray());
        m_inspector->restoreLayout(kept.value("window/panes").toMap());
        setRecentFiles(kept.value("recentFiles").toStringList());
    }
    showCurrent();
}

MainWindow::~MainWindow() {
    // The panels go before the members that they are wired to.
    delete centralWidget();
}

void MainWindow::makeStatusBar() {
    auto* activity = new QProgressBar;
    activity->setAccessibleName("Work in progress");
    activity->setRange(0, 0);
    activity->setTextVisible(false);
    activity->setFixedSize(70, 10);
    activity->hide();
    auto* phase = new ElidedLabel;
    phase->setAccessibleName("Phase");
    m_provenance->setAccessibleName("Whose kernels");
    statusBar()->setSizeGripEnabled(false);
    statusBar()->setContentsMargins(6, 0, 6, 0);
    statusBar()->addWidget(activity);
    statusBar()->addWidget(phase, 1);
    statusBar()->addPermanentWidget(m_provenance);

    JobQueue* const jobs = &m_workspace.jobs();
    connect(jobs, &JobQueue::phaseChanged, phase, [phase](const QString& text) { phase->setText("Phase: " + text); });
    connect(jobs, &JobQueue::busyChanged, phase, [=] {
        activity->setVisible(jobs->isBusy());
        phase->setText(jobs->isBusy() ? "Starting…" : "");
    });
}

void MainWindow::connectWorkspace() {
    connect(&m_navigator, &Navigator::moved, this, &MainWindow::showCurrent);
    connect(&m_workspace, &Workspace::gpuMissed, this, [this] {
        m_banner->showNotice("Timing needs an NVIDIA GPU, and this machine has none. Name one that has in Edit > "
                             "Settings, or run “fuselens profile” there and open its Report or database here.");
    });
    connect(&m_workspace, &Workspace::outputChanged, this, &MainWindow::showOutput);
    connect(&m_workspace, &Workspace::failed, this, [this](const QString& message) { m_banner->showError(message); });
    connectScriptQuestions(m_workspace, this);
    connect(&m_workspace, &Workspace::valuesReplaced, this, [this] {
        m_banner->showNotice("The saved Report has made-up values in place of the inputs' real ones. To keep them, "
                             "choose that in Edit > Settings and save it again.");
    });
    connect(&m_workspace, &Workspace::jobCancelled, this,
            [this] { m_banner->showNotice("Cancelled. What was known by then is kept."); });
    connect(&m_workspace.jobs(), &JobQueue::busyChanged, this, [this] {
        if (m_workspace.jobs().isBusy())
            m_banner->dismissNotice();
    });
    connect(&m_workspace, &Workspace::fileOpened, this, [this](const QString& path) {
        QStringList paths = m_recentFiles;
        paths.removeAll(path);
        paths.prepend(path);
        setRecentFiles(paths.mid(0, maxRecentFiles));
    });
    connect(&m_workspace.archive(), &Archive::recentChanged, this, [this] {
        showRecentRuns();
        showHistory();
    });
}

void MainWindow::connectPanels() {
    connect(m_welcome, &WelcomePage::openWanted, this, &MainWindow::chooseFiles);
    connect(m_welcome, &WelcomePage::folderWanted, this, &MainWindow::chooseFolder);
    connect(m_welcome, &WelcomePage::sampleRunWanted, this, &MainWindow::openSampleRun);
    connect(m_welcome, &WelcomePage::fileChosen, this, [this](const QString& path) { open({path}); });
    connect(m_welcome, &WelcomePage::runChosen, this,
            [this](qint64 row) { m_workspace.openStoredRun(m_recentRuns[row].first, false); });
    connect(m_inspector->overview, &OverviewPanel::groupingWanted, &m_navigator, &Navigator::setGrouping);
    connect(m_inspector->noticeButton, &QAbstractButton::clicked, this,
            [this] { runBeside(m_panels.shown()->compiler()); });
    connect(m_inspector->history, &HistoryPanel::runOpened, this, [this](qint64 report) {
        if (const auto stored = std::ranges::find(m_history, report, &StoredCase::report); stored != m_history.end())
            m_workspace.openStoredRun(*stored);
    });
    connect(m_inspector->code, &CodePanel::listingsWanted, this, [this] {
        m_workspace.fetchListings([this](const QString& why) { m_inspector->code->setListingsNote(why); });
    });
    connect(m_banner, &Banner::lineWanted, this, [this](int line) {
        m_inspector->raisePanel("script");
        m_inspector->script->setErrorLine(line);
    });
    connect(&m_panels, &PanelGroup::regrouped, this, &MainWindow::showCurrent);
}

void MainWindow::connectExperiments() {
    connect(m_experiments, &ExperimentsPanel::wanted, this,
            [this] { m_inspector->raisePanel("experiments", Inspector::Focus::Stays); });
    connect(&m_workspace, &Workspace::compared, m_experiments, &ExperimentsPanel::addComparison);
    connect(m_inspector->findings, &FindingsPanel::tryWanted, this,
            [this](const Finding& finding) { m_experiments->tryFinding(finding.experiment); });
    connect(m_inspector->compilers, &CompilerBar::cutsWanted, this,
            [this](const std::vector<int>& values) { m_experiments->tryWhatIf({.cuts = values}); });
    connect(&m_panels, &PanelGroup::menuWanted, this, [this](const QPoint& globalPosition) {
        if (m_panels.scope().isFusion())
            m_experiments->offerAt(globalPosition);
    });
}

Selection MainWindow::ownSelection() const {
    const ShownFusion& shown = *m_panels.shown();
    return shown.isOwn() ? m_panels.selection()
                         : carryOver(shown, m_panels.selection(), *shown.regroupedBy(ownCompiler));
}

bool MainWindow::isSettled() const {
    return !m_workspace.isBusy() && m_panels.isSettled() && !m_inspector->graph->isLayingOut();
}

void MainWindow::showCurrent() {
    const Document* const document = m_workspace.current();
    const ShownFusion& shown = *m_panels.shown();
    if (std::exchange(m_historyIsOf, m_panels.shown()) != m_panels.shown())
        showHistory();
    const auto [title, explanation] =
        document && !shown.isPlanned() ? whyNoGraph(*document, shown) : std::pair<QString, QString>();
    m_inspector->setGraphNotice(
        title, explanation, document && document->isWaiting ? QString() : offerToRecord(shown, m_workspace.hasGpu()));
    m_inspector->arrangeFor(m_panels);
    m_provenance->setText(qt(describeProvenance(shown.fusion(), shown.compiler())) +
                          (isPaired(shown) ? " Code shows Fuselens's on the left." : ""));
    showFailure(document);
    showOutput();
    if (m_pages->currentIndex() != (document ? 1 : 0)) {
        m_pages->setCurrentIndex(document ? 1 : 0);
        m_pages->currentWidget()->setFocus();
    }

    QStringList names = {document ? document->title : QString(), document ? document->groupTitle : QString(),
                         "Fuselens"};
    names.removeDuplicates();
    names.removeAll(QString());
    setWindowTitle(names.join(" – "));
}

void MainWindow::showFailure(const Document* document) {
    const JobFailure* const failure = document ? document->failureOf(m_panels.shown()->index()) : nullptr;
    const QString message = failure ? messageOf(*document, *failure) : QString();
    // A failure that the user has dismissed is not shown again.
    if (std::exchange(m_shownFailure, message) == message)
        return;
    m_inspector->script->setErrorLine(failure ? failure->line : 0);
    if (failure)
        m_banner->showError(message, failure->line);
    else
        m_banner->hide();
}

void MainWindow::showRecentRuns() {
    m_recentRuns = recentRunsOf(m_workspace.archive().recent());
    std::vector<Line> rows(m_recentRuns.size());
    std::ranges::transform(m_recentRuns, rows.begin(), &RecentRun::line);
    m_welcome->setRecentRuns(std::move(rows));
}

void MainWindow::showHistory() {
    const Report& report = m_panels.shown()->report();
    const std::vector<std::string> keys = fusionKeys(report);
    const int index = m_panels.shown()->index();
    const std::string key = index >= 0 ? keys[index] : "";
    m_workspace.archive().loadHistory(report.scriptPath, key, [this](const std::vector<StoredCase>& cases) {
        m_history = cases;
        const std::vector<HistoryEntry> entries = historyOf(cases);
        m_inspector->history->setHistory(entries, m_workspace.currentStoredId());
        m_inspector->setAvailable("history", !entries.empty());
    });
}

void MainWindow::showOutput() {
    const QString text = m_workspace.current() ? m_workspace.current()->output : QString();
    m_inspector->setAvailable("output", !text.isEmpty());
    if (text == m_inspector->output->toPlainText())
        return;
    m_inspector->output->setPlainText(text);
    m_inspector->output->moveCursor(QTextCursor::End);
}

void MainWindow::open(const QStringList& paths) {
    showFailure(nullptr);
    m_banner->hide();
    for (const QString& path : paths)
        m_workspace.open(path);
}

void MainWindow::chooseFiles() {
    const QString folder = m_recentFiles.isEmpty() ? QString() : QFileInfo(m_recentFiles.front()).path();
    const QString kinds =
        "Scripts, Reports and databases (*.py *.pt2 *.ipynb *.log *.txt *.md *.json *.db *.sqlite);;All files (*)";
    if (const QStringList paths = QFileDialog::getOpenFileNames(this, "Open", folder, kinds); !paths.isEmpty())
        open(paths);
}

void MainWindow::chooseFolder() {
    if (const QString folder = QFileDialog::getExistingDirectory(this, "Open a folder of scripts"); !folder.isEmpty())
        open({folder});
}

void MainWindow::run(Request::Action action) {
    if (const OverviewRow* const row = m_panels.scope().row(); row && row->kind == OverviewRow::Kind::Folder)
        m_workspace.runAll(action);
    else
        m_workspace.run(action);
}

void MainWindow::runBeside(const std::string& compiler) {
    const bool onlyPlans = !m_workspace.hasGpu() && plansWithoutGpu(compiler);
    m_workspace.run(onlyPlans ? Request::Action::Inspect : Request::Action::Profile,
                    {.peer = compiler == "inductor" ? "compile" : compiler});
}

void MainWindow::chooseReportFile() {
    const QString name = QFileInfo(qt(m_panels.scope().overview->rows.front().name)).completeBaseName() + ".json";
    if (const QString path = QFileDialog::getSaveFileName(this, "Save the Report", name, "Reports (*.json)");
        !path.isEmpty())
        m_workspace.saveReport(path);
}

void MainWindow::openSampleRun() {
    open({pathText(m_workspace.surroundings().installation.samples / "recorded/pad_sum_on_h100.json")});
}

void MainWindow::paste() {
    openData(QApplication::clipboard()->mimeData());
}

void MainWindow::openData(const QMimeData* data) {
    const QString text = data ? data->text() : QString();
    QStringList paths;
    for (const QUrl& url : data ? data->urls() : QList<QUrl>())
        if (url.isLocalFile())
            paths << url.toLocalFile();
    if (paths.isEmpty() && QFileInfo::exists(text.trimmed()))
        paths << text.trimmed();
    open(paths);
    if (paths.isEmpty())
        m_workspace.openText(text);
}

void MainWindow::find() {
    for (QWidget* widget = QApplication::focusWidget(); widget; widget = widget->parentWidget())
        if (widget == m_inspector->overview || widget == m_inspector->script || widget == m_inspector->code)
            return static_cast<Panel*>(widget)->startSearch();
    m_inspector->raisePanel("graph");
    m_inspector->graph->startSearch();
}

void MainWindow::changeSettings(const Settings& settings) {
    const Settings before = m_workspace.settings();
    saveSettings(settings, before);
    m_workspace.setSettings(settings);
    if (settings.appearance == before.appearance)
        return;
    applyTheme(settings.appearance);
    m_panels.redraw();
    showCurrent();
    showRecentRuns();
}

void MainWindow::setRecentFiles(const QStringList& paths) {
    m_recentFiles = paths;
    m_welcome->setRecentFiles(paths);
    if (m_memory == Memory::Keeps)
        QSettings().setValue("recentFiles", paths);
}

void MainWindow::closeEvent(QCloseEvent* event) {
    m_workspace.cancel();
    if (m_memory == Memory::Keeps) {
        QSettings kept;
        kept.setValue("window/geometry", saveGeometry());
        kept.setValue("window/panes", m_inspector->savedLayout());
    }
    QMainWindow::closeEvent(event);
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    // Text dragged out of a code view is not something to open.
    if (!event->source() && (event->mimeData()->hasUrls() || event->mimeData()->hasText()))
        event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event) {
    openData(event->mimeData());
    event->acceptProposedAction();
}

} // namespace fuselens
