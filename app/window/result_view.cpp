#include "app/window/result_view.h"

#include "app/diff/diff_tables.h"
#include "app/experiments/sweep_plot.h"
#include "app/experiments/sweep_text.h"
#include "views/code/code_view.h"
#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/widgets/controls.h"
#include "views/widgets/table_view.h"

#include <QComboBox>
#include <QPainter>
#include <QScrollBar>
#include <QSvgRenderer>

#include <algorithm>

namespace fuselens {
namespace {

QWidget* sideBySide(QWidget* left, QWidget* right) {
    auto* both = new QWidget;
    auto* row = new QHBoxLayout(both);
    row->setContentsMargins(0, 0, 0, 0);
    row->setSpacing(1);
    for (QWidget* side : {left, right}) {
        side->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
        row->addWidget(side, 1);
    }
    return both;
}

QWidget* viewOfText(const QString& name, const QString& text) {
    auto* view = new QPlainTextEdit(text);
    view->setAccessibleName(name);
    view->setReadOnly(true);
    view->setAcceptDrops(false);
    return view;
}

QWidget* viewOfSentences(const QString& name, const std::vector<Span>& sentences) {
    QStringList lines;
    for (const Span& sentence : sentences)
        lines << "• " + qt(sentence.text);
    return viewOfText(name, lines.join('\n'));
}

QWidget* viewOfTable(const QString& name, Table table) {
    auto* view = new TableView(name);
    view->setSortingEnabled(false);
    view->setTable(std::move(table));
    return view;
}

/// The figures that differ come first, since there is seldom room for all.
QWidget* viewOfFigures(std::vector<FigureDiff> figures) {
    std::ranges::stable_partition(figures, &FigureDiff::differs);
    return viewOfTable("Figures compared", figureTable(figures));
}

/// Shows one side of a listing, with its changes marked.
CodeView* viewOfSide(const QString& name, const std::vector<LineDiff>& lines, std::string LineDiff::* side,
                     Language language) {
    QString text;
    std::vector<int> changed;
    for (int i = 0; i < lines.size(); ++i) {
        text += qt(lines[i].*side) + '\n';
        if (lines[i].match.change != Change::Same)
            changed.push_back(i + 1);
    }
    auto* view = new CodeView(name);
    view->setCode(text, language);
    view->markLines(changed, side == &LineDiff::before ? CodeView::Emphasis::Removed : CodeView::Emphasis::Strong);
    return view;
}

QWidget* viewOfListings(const std::vector<LineDiff>& lines, Language language) {
    CodeView* const before = viewOfSide("Code before", lines, &LineDiff::before, language);
    CodeView* const after = viewOfSide("Code after", lines, &LineDiff::after, language);
    for (const auto& [from, to] : {std::pair(before, after), {after, before}}) {
        QObject::connect(from->verticalScrollBar(), &QScrollBar::valueChanged, to->verticalScrollBar(),
                         &QScrollBar::setValue);
        QObject::connect(from->horizontalScrollBar(), &QScrollBar::valueChanged, to->horizontalScrollBar(),
                         &QScrollBar::setValue);
    }
    return sideBySide(before, after);
}

/// Draws the chart that is saved, at the widget's own size and in the theme's colours.
class SweepChart final : public QWidget {
public:
    SweepChart(std::shared_ptr<const SweepResult> sweep, Quantity quantity)
        : m_sweep(std::move(sweep)), m_quantity(quantity) {
        setAccessibleName("Chart of the sweep");
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        // In less room than this the labels would collide, so the whole chart shrinks instead.
        const double scale = std::min({1.0, width() / 600.0, height() / 170.0});
        if (scale <= 0)
            return;
        const auto hex = [](const QColor& colour) { return colour.name().toStdString(); };
        const PlotStyle style = {hex(theme().surface), hex(theme().text), hex(theme().border),
                                 hex(theme().warning), width() / scale,   height() / scale};
        QPainter painter(this);
        QSvgRenderer(QByteArray::fromStdString(sweepSvg(*m_sweep, style, m_quantity))).render(&painter, rect());
    }

private:
    std::shared_ptr<const SweepResult> m_sweep;
    Quantity m_quantity;
};

} // namespace

ResultPages pagesOfComparison(const std::shared_ptr<const ReportDiff>& diff, const QString& beforeTitle,
                              const QString& afterTitle) {
    ResultPages result = {{("Before: " + beforeTitle + ". After: " + afterTitle + ".").toStdString()}};
    // Each page holds on to the whole comparison, and so may refer to its parts.
    const auto add = [&](const std::string& title, const std::function<QWidget*()>& make) {
        result.pages.push_back({qt(title), [diff, make] { return make(); }});
    };
    if (!diff->step.empty()) {
        result.headline = diff->step.front();
        add("The whole step", [&step = diff->step] { return viewOfSentences("What changed in the step", step); });
    }
    for (const FusionDiff& fusion : diff->fusions) {
        const std::string prefix = diff->fusions.size() > 1 ? fusion.name + ": " : "";
        if (!fusion.verdict.text.empty())
            result.headline = fusion.verdict;
        add(prefix + "Summary", [&fusion] {
            std::vector<Span> sentences = sentencesOf(fusion);
            if (!fusion.verdict.text.empty())
                sentences.erase(sentences.begin());
            if (sentences.empty())
                sentences.push_back(changeCell(fusion.match.change));
            return sideBySide(viewOfSentences("What changed", sentences), viewOfFigures(fusion.figures));
        });
        if (!fusion.ops.empty())
            add(prefix + "IR", [&fusion] { return viewOfListings(fusion.ops, Language::Ir); });
        for (const SegmentDiff& segment : fusion.segments) {
            if (segment.match.change == Change::Same)
                continue;
            const std::string title = prefix + titleOfSegment(segment) + ", " + changeCell(segment.match.change).text;
            add(title + ": figures", [&segment] { return viewOfFigures(segment.figures); });
            add(title + ": code", [&segment] { return viewOfListings(segment.cuda, Language::Cuda); });
        }
        if (!fusion.hostPhases.empty())
            add(prefix + "Host phases", [&fusion] { return viewOfFigures(fusion.hostPhases); });
    }
    add("Environment", [&environment = diff->environment] { return viewOfFigures(environment); });
    return result;
}

ResultPages pagesOfSweep(const std::shared_ptr<const SweepResult>& sweep) {
    constexpr std::array titles = {"Kernel time", "Bytes", "Registers", "Host time"}; // In the order of Quantity.
    const std::vector<Span> findings = sweepFindings(*sweep);
    ResultPages result = {findings.empty() ? Span() : findings.front()};
    const auto has = [&](Quantity quantity) {
        return std::ranges::count(sweep->series, quantity, &Series::quantity) > 0;
    };
    for (const Quantity quantity : allQuantities)
        if (has(quantity))
            result.pages.push_back(
                {titles.at(static_cast<size_t>(quantity)), [=] { return new SweepChart(sweep, quantity); }});
    result.pages.push_back(
        {"Table of plans", [=] { return viewOfTable("Plans of the sweep", sweepTable(*sweep, false)); }});
    if (has(Quantity::HostTime))
        result.pages.push_back(
            {"Table of host times", [=] { return viewOfTable("Host times of the sweep", sweepTable(*sweep, true)); }});
    result.pages.push_back({"Notes", [=] { return viewOfSentences("Findings of the sweep", findings); }});
    return result;
}

ResultPage pageOfText(const QString& title, const QString& text) {
    return {title, [=] { return viewOfText(title, text); }};
}

ResultPage pageOfPython(const QString& title, const QString& code) {
    return {title, [=] {
                auto* view = new CodeView(title);
                view->setCode(code, Language::Python);
                return view;
            }};
}

ResultView::ResultView() : m_headline(makeLabel()), m_choice(new QComboBox), m_column(makeColumn(this)) {
    m_headline->setAccessibleName("Result of the experiment");
    m_headline->setWordWrap(true);
    m_headline->setMinimumWidth(1);
    m_choice->setAccessibleName("Page of the result");
    m_choice->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    m_choice->setMinimumContentsLength(22);
    QHBoxLayout* const bar = makeBar();
    bar->addWidget(m_headline, 1);
    bar->addWidget(m_choice);
    m_column->addLayout(bar);
    connect(m_choice, &QComboBox::currentIndexChanged, this, &ResultView::showPage);
}

void ResultView::present(ResultPages pages) {
    m_pages = std::move(pages.pages);
    m_headline->setText(qt(pages.headline.text));
    setRole(m_headline, pages.headline.ink == Ink::Good ? "good" : pages.headline.ink == Ink::Bad ? "bad" : "");
    const QSignalBlocker quiet(m_choice);
    m_choice->clear();
    for (const ResultPage& page : m_pages)
        m_choice->addItem(page.title);
    m_choice->setVisible(m_pages.size() > 1);
    showPage(0);
}

void ResultView::showPage(int index) {
    delete m_page;
    m_page = index >= 0 && index < std::ssize(m_pages) ? m_pages[index].make() : new QWidget;
    m_column->addWidget(m_page, 1);
}

} // namespace fuselens
