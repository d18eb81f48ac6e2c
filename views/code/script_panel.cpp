#include "views/code/script_panel.h"

#include "engine/report/limits.h"
#include "views/code/code_view.h"
#include "views/code/find_bar.h"
#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/widgets/controls.h"

#include <QDir>
#include <QFile>

namespace fuselens {
namespace {

QString readSource(const QString& path) {
    QFile file(path);
    return QFileInfo(path).isFile() && file.open(QFile::ReadOnly | QFile::Text)
               ? QString::fromUtf8(file.read(maxScriptBytes))
               : QString();
}

} // namespace

ScriptPanel::ScriptPanel()
    : m_fileName(new ElidedLabel("muted")), m_code(new CodeView("Script")), m_find(new FindBar(m_code)) {
    m_fileName->setAccessibleName("File on show");
    m_fileName->setContentsMargins(8, 3, 8, 3);
    QVBoxLayout* column = makeColumn(this);
    column->addWidget(m_fileName);
    column->addWidget(m_code, 1);
    column->addWidget(m_find);
    setFocusProxy(m_code);
    m_code->setPlaceholderText("No script.");
    connect(m_code, &CodeView::linePicked, this, &ScriptPanel::pickLine);
}

void ScriptPanel::setErrorLine(int line) {
    m_code->setErrorLine(line);
}

void ScriptPanel::startSearch() {
    m_find->start();
}

void ScriptPanel::pickLine(int line) {
    std::vector<int> ops;
    for (int op = 0; op < shown().fusion().ops.size(); ++op)
        if (lineOf(op) == line)
            ops.push_back(op);
    if (!ops.empty())
        Q_EMIT picked(selectOps(shown(), std::move(ops), selection().segment));
}

const QString& ScriptPanel::textOfFile(const std::string& file) {
    const auto [text, isNew] = m_texts.try_emplace(file);
    const QFileInfo script(qt(shown().report().scriptPath));
    if (!isNew || !script.isAbsolute())
        return text->second;
    // A Report names the file, so its links must not lead out of the folder.
    const QString path = QFileInfo(script.dir(), qt(file)).canonicalFilePath();
    if (path.endsWith(".py") && path.startsWith(script.dir().canonicalPath() + '/') &&
        path != script.canonicalFilePath() &&
        readSource(script.filePath()).trimmed() == qt(shown().report().scriptText).trimmed())
        text->second = readSource(path);
    return text->second;
}

std::optional<Location> ScriptPanel::selectedLocation() const {
    if (!selection().ops.empty())
        return shown().fusion().ops[selection().ops.back()].location;
    return scope().row() ? scope().row()->location : std::nullopt;
}

std::string ScriptPanel::fileToShow() {
    const std::optional<Location> location = selectedLocation();
    return location && m_code->errorLine() == 0 && !textOfFile(location->file).isEmpty() ? location->file : "";
}

int ScriptPanel::lineOf(int op) const {
    const OpReport& report = shown().fusion().ops[op];
    if (m_file.empty())
        return report.line;
    return report.location && report.location->file == m_file ? report.location->line : 0;
}

void ScriptPanel::showFile(const std::string& file) {
    m_file = file;
    m_code->setCode(file.empty() ? qt(shown().report().scriptText) : textOfFile(file), Language::Python);
    m_code->setErrorLine(m_code->errorLine());
    std::map<int, QColor> colours;
    for (int segment = 0; segment < shown().segments().size(); ++segment)
        for (const int op : shown().segments()[segment].ops)
            colours.emplace(lineOf(op), colourOfLoss(shown().standing(segment).loss));
    colours.erase(0);
    m_code->setLineColours(std::move(colours));
}

/// Names the file on show unless it is the script, or else the selection's own file if that cannot be shown.
void ScriptPanel::nameFile() {
    const std::optional<Location> location = selectedLocation();
    const bool isElsewhere = m_file.empty() && location && !location->file.empty() &&
                             qt(location->file) != QFileInfo(qt(shown().report().scriptPath)).fileName();
    const QString place = isElsewhere ? qt(location->file) + ':' + QString::number(location->line) : QString();
    m_fileName->setText(isElsewhere ? "Called at " + place.section('/', -1) + ", which is not beside the script."
                                    : qt(m_file));
    m_fileName->setToolTip(plainToolTip(place));
    m_fileName->setVisible(!m_fileName->text().isEmpty());
}

void ScriptPanel::showFusion(bool) {
    m_texts.clear();
    showFile(fileToShow());
}

void ScriptPanel::showSelection() {
    if (const std::string file = fileToShow(); file != m_file)
        showFile(file);
    nameFile();
    const Selection& chosen = selection();
    const bool isWholeSegment = chosen.ops.empty() && chosen.segment >= 0;
    std::vector<int> lines;
    for (const int op : isWholeSegment ? shown().segments()[chosen.segment].ops : chosen.ops)
        lines.push_back(lineOf(op));
    if (const OverviewRow* const row = scope().row();
        row && row->kind == OverviewRow::Kind::LeftOp &&
        qt(row->location->file) ==
            (m_file.empty() ? QFileInfo(qt(shown().report().scriptPath)).fileName() : qt(m_file)))
        lines.push_back(row->location->line);
    std::erase(lines, 0);
    m_code->markLines(lines, isWholeSegment ? CodeView::Emphasis::Faint : CodeView::Emphasis::Strong);
}

} // namespace fuselens
