#include "views/code/counterpart_view.h"

#include "views/code/code_view.h"
#include "views/model/text.h"
#include "views/widgets/controls.h"

namespace fuselens {

QLabel* makeKernelTitle(const QString& accessibleName) {
    QLabel* title = makeLabel();
    title->setWordWrap(true);
    title->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    title->setAlignment(Qt::AlignTop);
    title->setAccessibleName(accessibleName);
    title->setContentsMargins(8, 3, 8, 3);
    emphasise(title);
    // Both sides take two lines, so that their listings start level.
    title->setFixedHeight(2 * title->fontMetrics().lineSpacing() + 6);
    return title;
}

CounterpartView::CounterpartView()
    : m_title(makeKernelTitle("Fuselens's kernel")), m_code(new CodeView("Fuselens's code")) {
    QVBoxLayout* column = makeColumn(this);
    column->addWidget(m_title);
    column->addWidget(m_code, 1);
}

void CounterpartView::present(const ShownFusion& other, const Selection& selection) {
    const Shown own = other.regroupedBy(ownCompiler);
    const Selection match = carryOver(other, selection, *own);
    const KernelReport* const kernel = kernelOf(*own, match);
    setVisible(kernel != nullptr);
    if (kernel == nullptr)
        return;
    m_title->setText(qt(titleOfKernel(own->fusion(), ownCompiler, match.segment, *kernel)));
    m_code->setCode(qt(kernel->source), Language::Cuda, kernel->helperLines);
    // The marks show which part of this kernel does the work of the other compiler's segment.
    const bool wholeSegment = selection.ops.empty() && selection.segment >= 0;
    m_code->markLines(kernelLinesOf(*kernel, wholeSegment ? other.segments()[selection.segment].ops : selection.ops),
                      wholeSegment ? CodeView::Emphasis::Faint : CodeView::Emphasis::Strong);
}

} // namespace fuselens
