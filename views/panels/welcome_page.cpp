#include "views/panels/welcome_page.h"

#include "views/model/text.h"
#include "views/widgets/controls.h"
#include "views/widgets/table_view.h"

#include <QDirIterator>
#include <QPushButton>

namespace fuselens {
namespace {

/// Returns a sample's opening comment or docstring, or else the folder that it is in.
QString descriptionOf(const QString& path) {
    QFile file(path);
    QString line = file.open(QFile::ReadOnly) ? QString::fromUtf8(file.readLine()) : QString();
    if (line.startsWith('#') || line.startsWith(R"(""")"))
        return line.remove('"').remove('#').trimmed();
    return QFileInfo(path).dir().dirName();
}

QStringList samplesIn(const QString& folder) {
    QStringList paths;
    for (QDirIterator files(folder, {"*.py"}, QDir::Files, QDirIterator::Subdirectories | QDirIterator::FollowSymlinks);
         files.hasNext();)
        paths << files.next();
    std::ranges::sort(paths, {}, [](const QString& path) { return std::pair(path.count('/'), path); });
    return paths;
}

std::vector<Line> rowsOf(const QStringList& paths, QString (*describe)(const QString& path)) {
    std::vector<Line> rows;
    for (const QString& path : paths)
        rows.push_back({{.text = QFileInfo(path).fileName().toStdString(), .detail = path.toStdString()},
                        {describe(path).toStdString()}});
    return rows;
}

QLayout* titled(const QString& title, QWidget* list) {
    QLabel* label = makeLabel(title);
    label->setContentsMargins(8, 0, 0, 0);
    emphasise(label, 1.15);
    auto* column = new QVBoxLayout;
    column->addWidget(label);
    column->addWidget(list, 1);
    return column;
}

QLayout* makeMasthead() {
    auto* logo = new QLabel;
    logo->setPixmap(QIcon(":/icons/fuselens.svg").pixmap(64));
    QLabel* name = makeLabel("Fuselens");
    emphasise(name, 2.4);
    QLabel* purpose = makeLabel("See where a PyTorch model or an nvFuser repro loses time, why, and what to change. " +
                                    qt(provenanceNotice),
                                "muted");
    purpose->setWordWrap(true);
    auto* words = new QVBoxLayout;
    words->setSpacing(2);
    words->addWidget(name);
    words->addWidget(purpose);
    auto* row = new QHBoxLayout;
    row->setSpacing(16);
    row->setContentsMargins(8, 0, 0, 0);
    row->addWidget(logo);
    row->addLayout(words, 1);
    return row;
}

} // namespace

WelcomePage::WelcomePage(const QString& samplesFolder)
    : m_samples(samplesIn(samplesFolder)),
      m_recentList(new TableView("Recent files", "Files that you open appear here.")),
      m_runList(new TableView("Runs", "Runs that you profile appear here.")) {
    setProperty("role", "page");
    auto* sampleList = new TableView("Samples", "The samples are not installed.");
    sampleList->setRows(rowsOf(m_samples, descriptionOf));
    auto* open = new QPushButton("Open a script, Report or database…");
    auto* folder = new QPushButton("Open a folder…");
    auto* sampleRun = new QPushButton("Open a sample run recorded on an H100");

    auto* buttons = new QHBoxLayout;
    buttons->setContentsMargins(8, 0, 0, 0);
    buttons->setSpacing(8);
    buttons->addWidget(open);
    buttons->addWidget(folder);
    buttons->addWidget(sampleRun);
    auto* hint = new ElidedLabel("muted");
    hint->setText("or drop a file or a folder here, or paste a script");
    buttons->addWidget(hint, 1);
    auto* lists = new QHBoxLayout;
    lists->addLayout(titled("Samples", sampleList), 3);
    lists->addLayout(titled("Recent files", m_recentList), 2);
    lists->addLayout(titled("Recent runs", m_runList), 2);

    auto* content = new QWidget;
    content->setMaximumSize(1080, 820);
    auto* column = new QVBoxLayout(content);
    column->setSpacing(18);
    column->addLayout(makeMasthead());
    column->addLayout(buttons);
    column->addLayout(lists, 1);
    auto* centred = new QHBoxLayout(this);
    centred->setContentsMargins(24, 24, 24, 12);
    centred->addWidget(content);
    setFocusProxy(sampleList);

    connect(open, &QPushButton::clicked, this, &WelcomePage::openWanted);
    connect(folder, &QPushButton::clicked, this, &WelcomePage::folderWanted);
    connect(sampleRun, &QPushButton::clicked, this, &WelcomePage::sampleRunWanted);
    connect(m_runList, &TableView::rowOpened, this, &WelcomePage::runChosen);
    connect(sampleList, &TableView::rowOpened, this, [this](qint64 row) { Q_EMIT fileChosen(m_samples[row]); });
    connect(m_recentList, &TableView::rowOpened, this,
            [this](qint64 row) { Q_EMIT fileChosen(QString(m_recentFiles[row])); });
}

void WelcomePage::setRecentRuns(std::vector<Line> rows) {
    m_runList->setRows(std::move(rows));
}

void WelcomePage::setRecentFiles(const QStringList& paths) {
    m_recentFiles = paths;
    m_recentList->setRows(rowsOf(paths, [](const QString& path) { return QFileInfo(path).path(); }));
}

} // namespace fuselens
