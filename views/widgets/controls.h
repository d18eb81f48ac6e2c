// Small widgets in the window's manner: labels that never take their text for HTML, and controls that have a name.
#pragma once

#include <QBoxLayout>
#include <QLabel>
#include <QToolButton>

namespace fuselens {

/// `role` is one that resources/themes/window.qss styles, such as "muted".
QLabel* makeLabel(const QString& text = {}, const char* role = nullptr);
void setRole(QWidget* widget, const char* role);
/// Scales a widget's font, and makes it bold.
void emphasise(QWidget* widget, double scale = 1);

/// An icon alone; `name` is its tool tip and its accessible name.
QToolButton* makeButton(const QString& iconName, const QString& name);

/// A layout for `owner` with no margins and no spacing.
QVBoxLayout* makeColumn(QWidget* owner);
/// A row of controls, with the margins of a panel's tool bar.
QHBoxLayout* makeBar(QWidget* owner = nullptr);

/// A label of one line that gives way: it ends in an ellipsis when it is short of room.
class ElidedLabel final : public QLabel {
public:
    explicit ElidedLabel(const char* role = nullptr);
    QSize minimumSizeHint() const override;

protected:
    void paintEvent(QPaintEvent* event) override;
};

/// Stands where there is nothing to show, and says why and what to do.
class Placeholder final : public QFrame {
public:
    Placeholder();
    void setText(const QString& title, const QString& explanation);
    QAbstractButton* addButton(const QString& text);

private:
    QLabel* m_title;
    QLabel* m_explanation;
    QHBoxLayout* m_buttons;
};

} // namespace fuselens
