#include "views/code/find_bar.h"

#include "views/code/code_view.h"
#include "views/widgets/controls.h"

#include <QLineEdit>

namespace fuselens {

FindBar::FindBar(CodeView* code) : m_code(code), m_text(new QLineEdit), m_outcome(makeLabel({}, "bad")) {
    m_text->setAccessibleName("Find in " + code->accessibleName());
    m_text->setPlaceholderText("Find; Enter for the next");
    QToolButton* close = makeButton("close", "Close the search");
    QHBoxLayout* bar = makeBar(this);
    bar->addWidget(m_text, 1);
    bar->addWidget(m_outcome);
    bar->addWidget(close);
    connect(m_text, &QLineEdit::textChanged, this, [this] { find(false, true); });
    connect(close, &QToolButton::clicked, this, &FindBar::finish);
    hide();
}

void FindBar::start() {
    show();
    if (const QString selected = m_code->textCursor().selectedText();
        !selected.isEmpty() && !selected.contains(QChar::ParagraphSeparator))
        m_text->setText(selected);
    m_text->setFocus();
    m_text->selectAll();
}

void FindBar::find(bool backwards, bool stayIfMatching) {
    const bool found = m_code->findText(m_text->text(), backwards, stayIfMatching);
    m_outcome->setText(found || m_text->text().isEmpty() ? "" : "No match");
}

void FindBar::finish() {
    m_code->findText({}, false, true);
    m_code->setFocus();
    hide();
}

bool FindBar::event(QEvent* event) {
    // Here Esc closes the bar, and must not cancel the window's work.
    if (event->type() == QEvent::ShortcutOverride && static_cast<QKeyEvent*>(event)->key() == Qt::Key_Escape) {
        event->accept();
        return true;
    }
    return QWidget::event(event);
}

void FindBar::keyPressEvent(QKeyEvent* event) {
    if (event->key() == Qt::Key_Escape)
        finish();
    else if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter || event->key() == Qt::Key_F3)
        find(event->modifiers() & Qt::ShiftModifier, false);
    else
        QWidget::keyPressEvent(event);
}

} // namespace fuselens
