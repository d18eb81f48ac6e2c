// Small widgets in the window's style: labels that never take their text for HTML, and controls that have a name.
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

/// Makes a button that shows only an icon. `name` is its tool tip and its accessible name.
QToolButton* makeButton(const QString& iconName, const QString& name);

/// Makes a layout for `owner` with no margins and no spacing.
QVBoxLayout* makeColumn(QWidget* owner);
/// Makes a row for controls, with the margins of a panel's tool bar.
QHBoxLayout* makeBar(QWidget* owner = nullptr);

/// A label of one line. When it is short of room it ends in an ellipsis, and its tool tip has the whole text.
class ElidedLabel final : public QLabel {
public:
    explicit ElidedLabel(const char* role = nullptr);
    QSize minimumSizeHint() const override;

protected:
    bool event(QEvent* event) override;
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
