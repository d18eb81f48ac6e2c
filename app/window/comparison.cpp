#include "app/window/comparison.h"

#include "views/code/code_view.h"
#include "views/model/text.h"
#include "views/widgets/controls.h"
#include "views/widgets/table_view.h"

#include <QScrollBar>
#include <QSplitter>

#include <algorithm>

namespace fuselens {
namespace {

constexpr size_t maxSentences = 8;

void showSide(CodeView& view, const std::vector<LineDiff>& lines, std::string LineDiff::* side, Language language) {
    QString text;
    std::vector<int> changed;
    for (int i = 0; i < lines.size(); ++i) {
        text += qt(lines[i].*side) + '\n';
        if (lines[i].match.change != Change::Same)
            changed.push_back(i + 1);
    }
    view.setCode(text, language);
    view.markLines(changed, side == &LineDiff::before ? CodeView::Emphasis::Removed : CodeView::Emphasis::Strong);
}

QLayout* titled(const QString& title, CodeView* view) {
    auto* label = new ElidedLabel;
    label->setText(title);
    label->setContentsMargins(8, 4, 8, 4);
    emphasise(label);
    QVBoxLayout* column = makeColumn(nullptr);
    column->addWidget(label);
    column->addWidget(view, 1);
    return column;
}

} // namespace

Comparison::Comparison(const ReportDiff& diff, const QString& beforeTitle, const QString& afterTitle, QWidget* parent)
    : QDialog(parent), m_sentences(makeLabel()), m_figures(new TableView("Figures compared")), m_listings(new QWidget),
      m_before(new CodeView("Code before")), m_after(new CodeView("Code after")) {
    setWindowTitle(afterTitle + " compared with " + beforeTitle);
    setAttribute(Qt::WA_DeleteOnClose);
    resize(parent->size() * 0.9);
    for (const FusionDiff& fusion : diff.fusions)
        addPages(fusion);
    const bool sameEnvironment = std::ranges::none_of(diff.environment, &FigureDiff::differs);
    m_pages.push_back(
        {"environment", changeCell(sameEnvironment ? Change::Same : Change::Changed), {}, diff.environment});

    auto* list = new TableView("What to compare", QString());
    std::vector<Line> rows;
    rows.reserve(m_pages.size());
    for (const Page& page : m_pages)
        rows.push_back({{page.title}, page.state});
    list->setRows(std::move(rows));
    list->setFixedWidth(fontMetrics().averageCharWidth() * 30);
    connect(list, &TableView::rowPicked, this, &Comparison::showPage);

    auto* sides = new QHBoxLayout(m_listings);
    sides->setContentsMargins(0, 0, 0, 0);
    sides->addLayout(titled("Before: " + beforeTitle, m_before), 1);
    sides->addLayout(titled("After: " + afterTitle, m_after), 1);
    for (const auto& [from, to] : {std::pair(m_before, m_after), {m_after, m_before}})
        connect(from->verticalScrollBar(), &QScrollBar::valueChanged, to->verticalScrollBar(), &QScrollBar::setValue);
    auto* splitter = new QSplitter(Qt::Vertical);
    splitter->addWidget(m_figures);
    splitter->addWidget(m_listings);
    splitter->setSizes({2 * height() / 5, 3 * height() / 5});
    m_sentences->setAccessibleName("What changed");
    m_sentences->setWordWrap(true);
    m_sentences->setMargin(8);
    QVBoxLayout* column = makeColumn(nullptr);
    column->addWidget(m_sentences);
    column->addWidget(splitter, 1);
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(0, 0, 0, 0);
    row->addWidget(list);
    row->addLayout(column, 1);

    list->selectKey(0);
    showPage(0);
}

void Comparison::addPages(const FusionDiff& fusion) {
    m_pages.push_back(
        {fusion.name, changeCell(fusion.match.change), sentencesOf(fusion), fusion.figures, fusion.ops, Language::Ir});
    for (const SegmentDiff& segment : fusion.segments)
        m_pages.push_back(
            {titleOfSegment(segment), changeCell(segment.match.change), {}, segment.figures, segment.cuda});
    if (!fusion.hostPhases.empty())
        m_pages.push_back({"host phases", {"measured once each"}, {}, fusion.hostPhases});
}

void Comparison::showPage(qint64 index) {
    const Page& page = m_pages[index];
    QStringList sentences;
    for (size_t i = 0; i < std::min(page.sentences.size(), maxSentences); ++i)
        sentences << qt(page.sentences[i].text);
    if (page.sentences.size() > maxSentences)
        sentences << QString("and %1 more").arg(page.sentences.size() - maxSentences);
    m_sentences->setText(sentences.isEmpty() ? qt(page.title + ": " + page.state.text) : sentences.join('\n'));
    m_figures->setTable(figureTable(page.figures));
    m_listings->setVisible(!page.lines.empty());
    showSide(*m_before, page.lines, &LineDiff::before, page.language);
    showSide(*m_after, page.lines, &LineDiff::after, page.language);
}

} // namespace fuselens
