#include "views/widgets/controls.h"

#include "views/model/text.h"
#include "views/style/theme.h"

#include <QHelpEvent>
#include <QPainter>
#include <QPushButton>
#include <QStyle>
#include <QToolTip>

namespace fuselens {

QLabel* makeLabel(const QString& text, const char* role) {
    auto* label = new QLabel;
    label->setTextFormat(Qt::PlainText);
    label->setText(text);
    label->setProperty("role", QString(role));
    return label;
}

void setRole(QWidget* widget, const char* role) {
    if (widget->property("role") == QString(role))
        return;
    widget->setProperty("role", QString(role));
    // A style sheet does not notice that a property has changed.
    widget->style()->unpolish(widget);
    widget->style()->polish(widget);
}

void emphasise(QWidget* widget, double scale) {
    QFont font = widget->font();
    font.setBold(true);
    font.setPointSizeF(font.pointSizeF() * scale);
    widget->setFont(font);
}

QToolButton* makeButton(const QString& iconName, const QString& name) {
    auto* button = new QToolButton;
    button->setIcon(icon(iconName));
    button->setToolTip(name);
    button->setAccessibleName(name);
    return button;
}

QVBoxLayout* makeColumn(QWidget* owner) {
    auto* column = new QVBoxLayout(owner);
    column->setContentsMargins(0, 0, 0, 0);
    column->setSpacing(0);
    return column;
}

QHBoxLayout* makeBar(QWidget* owner) {
    auto* bar = new QHBoxLayout(owner);
    bar->setContentsMargins(6, 2, 6, 2);
    bar->setSpacing(3);
    return bar;
}

ElidedLabel::ElidedLabel(const char* role) {
    setTextFormat(Qt::PlainText);
    setProperty("role", QString(role));
}

QSize ElidedLabel::minimumSizeHint() const {
    return {fontMetrics().averageCharWidth() * 4, fontMetrics().height()};
}

bool ElidedLabel::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip || sizeHint().width() <= width())
        return QLabel::event(event);
    QToolTip::showText(static_cast<QHelpEvent*>(event)->globalPos(), plainToolTip(text()), this);
    return true;
}

void ElidedLabel::paintEvent(QPaintEvent*) {
    const bool fits = sizeHint().width() <= width();
    QPainter(this).drawText(contentsRect(), static_cast<int>(alignment()),
                            fits ? text() : fontMetrics().elidedText(text(), Qt::ElideRight, contentsRect().width()));
}

Placeholder::Placeholder() : m_title(makeLabel()), m_explanation(makeLabel({}, "muted")), m_buttons(new QHBoxLayout) {
    setProperty("role", "page");
    emphasise(m_title);
    auto* column = new QVBoxLayout(this);
    column->setContentsMargins(20, 6, 20, 6);
    column->addStretch();
    for (QLabel* label : {m_title, m_explanation}) {
        label->setAlignment(Qt::AlignCenter);
        label->setWordWrap(true);
        column->addWidget(label);
    }
    m_buttons->setAlignment(Qt::AlignCenter);
    column->addLayout(m_buttons);
    column->addStretch();
}

void Placeholder::setText(const QString& title, const QString& explanation) {
    m_title->setText(title);
    m_explanation->setText(explanation);
}

QAbstractButton* Placeholder::addButton(const QString& text) {
    auto* button = new QPushButton(text);
    m_buttons->addWidget(button);
    return button;
}

} // namespace fuselens
