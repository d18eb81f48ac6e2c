#include "app/window/comparison.h"

#include "views/code/code_view.h"
#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/widgets/controls.h"
#include "views/widgets/table_view.h"

#include <QScrollBar>
#include <QSplitter>

#include <algorithm>

namespace fuselens {
namespace {

constexpr int mostSentences = 8;

QString stateOf(std::optional<Change> change) {
    if (!change)
        return "measured once each";
    switch (*change) {
    case Change::Same: return "the same";
    case Change::Changed: return "changed";
    case Change::Removed: return "only before";
    case Change::Added: break;
    }
    return "only after";
}

QString segmentTitle(const Match& match) {
    if (match.before && match.after && match.before != match.after)
        return QString("Segment %1, was %2").arg(*match.after).arg(*match.before);
    return QString("Segment %1").arg(match.after.value_or(match.before.value_or(0)));
}

std::vector<TableRow> figureRows(const std::vector<FigureDiff>& figures) {
    std::vector<TableRow> rows;
    for (const FigureDiff& figure : figures) {
        const QColor colour = figure.differs() ? theme().text : theme().muted;
        TableRow& row = rows.emplace_back(TableRow{.key = std::ssize(rows), .isBold = figure.differs()});
        for (const std::string* text : {&figure.label, &figure.before, &figure.after, &figure.remark})
            row.cells.push_back({.text = qt(*text), .colour = colour});
    }
    return rows;
}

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
    : QDialog(parent), m_sentences(makeLabel()),
      m_figures(new TableView("Figures compared", {{"Figure"}, {"Before"}, {"After"}, {"Remark"}}, 3)),
      m_listings(new QWidget), m_before(new CodeView("Code before")), m_after(new CodeView("Code after")) {
    setWindowTitle(afterTitle + " compared with " + beforeTitle);
    setAttribute(Qt::WA_DeleteOnClose);
    resize(parent->size() * 0.9);
    for (const FusionDiff& fusion : diff.fusions)
        addPages(fusion);
    const bool sameEnvironment = std::ranges::none_of(diff.environment, &FigureDiff::differs);
    m_pages.push_back({"Environment", sameEnvironment ? Change::Same : Change::Changed, {}, diff.environment});

    auto* list = new TableView("What to compare", QString());
    std::vector<TableRow> rows;
    rows.reserve(m_pages.size());
    for (const Page& page : m_pages)
        rows.push_back({{{page.title},
                         {.text = stateOf(page.change),
                          .colour = page.change.value_or(Change::Same) != Change::Same ? theme().warning : QColor()}},
                        std::ssize(rows)});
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
    Page summary = {qt(fusion.name), fusion.match.change, {}, fusion.figures, fusion.ops, Language::Ir};

    for (const auto& [prefix, sentences] :
         {std::pair("Worse: ", &fusion.worse), {"Better: ", &fusion.better}, {"", &fusion.remarks}})
        for (const std::string& sentence : *sentences)
            summary.sentences << prefix + qt(sentence);
    m_pages.push_back(std::move(summary));
    for (const SegmentDiff& segment : fusion.segments)
        m_pages.push_back({segmentTitle(segment.match), segment.match.change, {}, segment.figures, segment.cuda});
    if (!fusion.hostPhases.empty())
        m_pages.push_back({"Host time", std::nullopt, {}, fusion.hostPhases});
}

void Comparison::showPage(qint64 index) {
    const Page& page = m_pages[index];
    QStringList sentences = page.sentences.mid(0, mostSentences);
    if (page.sentences.size() > mostSentences)
        sentences << QString("and %1 more").arg(page.sentences.size() - mostSentences);
    m_sentences->setText(sentences.isEmpty() ? page.title + ": " + stateOf(page.change) : sentences.join('\n'));
    m_figures->setRows(figureRows(page.figures));
    m_listings->setVisible(!page.lines.empty());
    showSide(*m_before, page.lines, &LineDiff::before, page.language);
    showSide(*m_after, page.lines, &LineDiff::after, page.language);
}

} // namespace fuselens
