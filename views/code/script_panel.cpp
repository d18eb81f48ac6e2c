#include "views/code/script_panel.h"

#include "views/code/code_view.h"
#include "views/code/find_bar.h"
#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/widgets/controls.h"

namespace fuselens {

ScriptPanel::ScriptPanel() : m_code(new CodeView("Script")), m_find(new FindBar(m_code)) {
    QVBoxLayout* column = makeColumn(this);
    column->addWidget(m_code, 1);
    column->addWidget(m_find);
    setFocusProxy(m_code);
    m_code->setPlaceholderText("No script.");
    connect(m_code, &CodeView::linePicked, this, [this](int line) {
        if (const auto found = selectScriptLine(shown(), line, selection().segment))
            Q_EMIT picked(*found);
    });
}

void ScriptPanel::setErrorLine(int line) {
    m_code->setErrorLine(line);
}

void ScriptPanel::startSearch() {
    m_find->start();
}

void ScriptPanel::showFusion(bool) {
    m_code->setCode(qt(shown().report().scriptText), Language::Python);
    m_code->setErrorLine(m_code->errorLine());
    std::map<int, QColor> colours;
    for (const SegmentReport& segment : shown().segments()) {
        const QColor colour = colourOfScheduler(segment.scheduler);
        for (const int line : scriptLinesOf(shown(), segment.ops))
            colours.emplace(line, colour);
    }
    m_code->setLineColours(std::move(colours));
}

void ScriptPanel::showSelection() {
    const Selection& chosen = selection();
    if (chosen.ops.empty() && chosen.segment >= 0)
        m_code->markLines(scriptLinesOf(shown(), shown().segments()[chosen.segment].ops), CodeView::Emphasis::Faint);
    else
        m_code->markLines(scriptLinesOf(shown(), chosen.ops), CodeView::Emphasis::Strong);
}

} // namespace fuselens
