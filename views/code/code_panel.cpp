#include "views/code/code_panel.h"

#include "engine/report/listing_lines.h"
#include "engine/report/sentences.h"
#include "views/code/code_view.h"
#include "views/code/counterpart_view.h"
#include "views/code/find_bar.h"
#include "views/model/text.h"
#include "views/widgets/controls.h"

#include <QApplication>
#include <QClipboard>
#include <QComboBox>
#include <QRegularExpression>
#include <QSplitter>
#include <QStackedWidget>
#include <QTabBar>

namespace fuselens {
namespace {

/// nvdisasm indents an instruction by 35 columns, which is half of the panel on a small screen.
QString narrowed(QString listing) {
    static const QRegularExpression padding(R"(^ +(/\*[0-9a-f]+\*/) {1,12})", QRegularExpression::MultilineOption);
    return listing.replace(padding, "\\1");
}

} // namespace

CodePanel::CodePanel()
    : m_tabs(new QTabBar), m_kernels(new QComboBox), m_helpers(makeButton("braces", "Show the device helpers")),
      m_pages(new QStackedWidget), m_code(new CodeView("Code")), m_placeholder(new Placeholder),
      m_find(new FindBar(m_code)), m_title(makeKernelTitle("Kernel on show")), m_counterpart(new CounterpartView) {
    m_pages->addWidget(m_code);
    m_pages->addWidget(m_placeholder);
    auto* shownSide = new QWidget;
    QVBoxLayout* side = makeColumn(shownSide);
    side->addWidget(m_title);
    side->addWidget(m_pages, 1);
    auto* sides = new QSplitter;
    sides->addWidget(m_counterpart);
    sides->addWidget(shownSide);
    // Equal sizes that are larger than any window share the width equally.
    sides->setSizes({QWIDGETSIZE_MAX / 1024, QWIDGETSIZE_MAX / 1024});
    sides->setChildrenCollapsible(false);
    QVBoxLayout* column = makeColumn(this);
    column->addLayout(makeToolBar());
    column->addWidget(sides, 1);
    column->addWidget(m_find);
    setFocusProxy(m_code);
    connect(m_code, &CodeView::linePicked, this, &CodePanel::pickLine);
}

QLayout* CodePanel::makeToolBar() {
    m_tabs->setAccessibleName("Form of the code");
    m_tabs->setExpanding(false);
    m_tabs->setUsesScrollButtons(false);
    for (const char* name : {"CUDA", "IR", "PTX", "SASS"})
        m_tabs->addTab(name);
    m_kernels->setAccessibleName("Kernel of the segment");
    m_kernels->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    m_helpers->setCheckable(true);
    QToolButton* find = makeButton("search", "Find in the code");
    QToolButton* copy = makeButton("copy", "Copy all of the code");

    connect(m_tabs, &QTabBar::currentChanged, this, &CodePanel::showSelection);
    connect(m_kernels, &QComboBox::activated, this,
            [this](int kernel) { Q_EMIT picked({selection().segment, kernel}); });
    connect(m_helpers, &QToolButton::toggled, m_code, &CodeView::setHelpersShown);
    connect(m_code, &CodeView::helpersToggled, m_helpers, &QToolButton::setChecked);
    connect(find, &QToolButton::clicked, this, &CodePanel::startSearch);
    connect(copy, &QToolButton::clicked, this, [this] { QApplication::clipboard()->setText(m_code->code()); });

    QHBoxLayout* bar = makeBar();
    bar->setContentsMargins(0, 0, 6, 0);
    bar->addWidget(m_tabs);
    bar->addWidget(m_kernels, 1);
    bar->addStretch();
    for (QToolButton* button : {m_helpers, find, copy})
        bar->addWidget(button);
    return bar;
}

CodePanel::Listing CodePanel::listing() const {
    return static_cast<Listing>(m_tabs->currentIndex());
}

void CodePanel::showListing(Listing listing) {
    m_tabs->setCurrentIndex(static_cast<int>(listing));
}

void CodePanel::startSearch() {
    m_find->start();
}

void CodePanel::setListingsNote(const QString& note) {
    m_listingsNote = note;
    showSelection();
}

void CodePanel::showFusion(bool continued) {
    m_ir.clear();
    m_tabs->setTabText(static_cast<int>(Listing::Cuda), qt(languageOf(shown().compiler())));
    // A request that has failed is not repeated on the Report that it brought back.
    if (!continued || shown().report().createdAt != m_createdAt)
        m_askedForListings = false;
    m_createdAt = shown().report().createdAt;
}

void CodePanel::showSelection() {
    const KernelReport* const kernel = kernelOf(shown(), selection());
    const SegmentReport* const segment = selection().segment < 0 ? nullptr : &shown().segments()[selection().segment];
    m_kernels->clear();
    if (kernel) {
        for (const KernelReport& each : segment->kernels)
            m_kernels->addItem(qt(shortKernelName(each.name)));
        m_kernels->setCurrentIndex(selection().kernel);
    }
    m_kernels->setVisible(m_kernels->count() > 1 && listing() != Listing::Ir);
    m_helpers->setEnabled(kernel && kernel->helperLines > 0 && listing() == Listing::Cuda);
    m_pages->setCurrentWidget(m_code);
    const bool isOthersKernel = kernel && !shown().isOwn() && listing() != Listing::Ir;
    m_title->setVisible(isOthersKernel);
    if (isOthersKernel)
        m_title->setText(qt(titleOfKernel(shown().fusion(), shown().compiler(), selection().segment, *kernel)));
    if (isOthersKernel && listing() == Listing::Cuda)
        m_counterpart->present(shown(), selection());
    else
        m_counterpart->hide();

    if (scope().isInStep() && shown().index() < 0)
        explain("No code", "Fuselens generates no kernel for this part of the step.");
    else if (!shown().isPlanned())
        explain("No code", "The kernels appear here once a fusion has been planned.");
    else if (listing() == Listing::Ir)
        showIr();
    else if (kernel)
        showKernel(*kernel);
    else if (segment && !segment->libraryCall.empty())
        explain("A library call, with no source", qt(segment->libraryCall));
    else if (!shown().isOwn())
        explain("No kernel was recorded for this", qt(howToRecord(shown().compiler())));
    else
        explain("No kernel", "What is selected needs no kernel of its own.");
}

void CodePanel::showIr() {
    if (m_ir.isEmpty())
        m_ir = qt(irListing(shown().fusion()));
    m_code->setCode(m_ir, Language::Ir);
    const bool wholeSegment = selection().ops.empty() && selection().segment >= 0;
    std::vector<int> lines = wholeSegment ? shown().segments()[selection().segment].ops : selection().ops;
    for (int& line : lines)
        ++line;
    m_code->markLines(lines, wholeSegment ? CodeView::Emphasis::Faint : CodeView::Emphasis::Strong);
}

void CodePanel::showKernel(const KernelReport& kernel) {
    const std::string& text = listing() == Listing::Cuda  ? kernel.source
                              : listing() == Listing::Ptx ? kernel.ptx
                                                          : kernel.sass;
    if (!text.empty() && listing() == Listing::Cuda) {
        m_code->setCode(qt(text), languageOf(shown().compiler()) == "Triton" ? Language::Python : Language::Cuda,
                        kernel.helperLines);
        return m_code->markLines(kernelLinesOf(kernel, selection().ops), CodeView::Emphasis::Strong);
    }
    if (!text.empty()) {
        m_code->setCode(narrowed(qt(text)), Language::Assembly);
        return m_code->markLines(listingLinesOf(text, kernelLinesOf(kernel, selection().ops)),
                                 CodeView::Emphasis::Strong);
    }
    const QString missing = "No " + m_tabs->tabText(m_tabs->currentIndex()) + " in this Report";
    if (listing() == Listing::Cuda)
        return explain(missing, qt(howToRecord(shown().compiler())));
    if (!shown().isOwn())
        return explain(missing, "Fuselens compiles only its own kernels to PTX and SASS.");
    if (!kernel.ptx.empty())
        return explain("No SASS", qt(whyNoSass));
    if (!std::exchange(m_askedForListings, true)) {
        m_listingsNote = "Compiling it…";
        Q_EMIT listingsWanted();
    }
    explain(missing, m_listingsNote);
}

void CodePanel::explain(const QString& title, const QString& explanation) {
    m_code->setCode({}, Language::Cuda);
    m_placeholder->setText(title, explanation);
    m_pages->setCurrentWidget(m_placeholder);
}

void CodePanel::pickLine(int line) {
    const KernelReport* const kernel = kernelOf(shown(), selection());
    if (listing() == Listing::Ir && line <= shown().fusion().ops.size())
        Q_EMIT picked(selectOps(shown(), {line - 1}, selection().segment));
    if (listing() == Listing::Ir || kernel == nullptr)
        return;
    if (listing() != Listing::Cuda) {
        const std::vector<int> cudaLines = cudaLinesOf(listing() == Listing::Ptx ? kernel->ptx : kernel->sass);
        line = line <= std::ssize(cudaLines) ? cudaLines[line - 1] : 0;
    }
    Q_EMIT picked(selectKernelLine(shown(), selection().segment, selection().kernel, line));
}

} // namespace fuselens
