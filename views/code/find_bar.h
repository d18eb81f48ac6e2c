// Finds text in a CodeView as it is typed. Enter goes to the next occurrence, Shift+Enter to the one before.
#pragma once

#include <QWidget>

class QLabel;
class QLineEdit;

namespace fuselens {

class CodeView;

class FindBar final : public QWidget {
public:
    /// The bar is hidden until `start` is called.
    explicit FindBar(CodeView* code);
    void start();

protected:
    bool event(QEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    void find(bool backwards, bool stayIfMatching);
    void finish();

    CodeView* m_code;
    QLineEdit* m_text;
    QLabel* m_outcome;
};

} // namespace fuselens
