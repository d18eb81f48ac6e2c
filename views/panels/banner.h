// A line across the top of the window for an error or a notice. It takes the place of message boxes, which would stop
// the user's work and a --screenshot alike.
#pragma once

#include <QFrame>

class QLabel;
class QPushButton;

namespace fuselens {

class Banner final : public QFrame {
    Q_OBJECT

public:
    /// The banner is hidden while it has nothing to say.
    Banner();

    /// `line` is the script's line, or 0 if no line is to blame.
    void showError(const QString& message, int line = 0);
    void showNotice(const QString& message);
    /// Hides a notice, but not an error.
    void dismissNotice();

Q_SIGNALS:
    void lineWanted(int line);

private:
    void display(const QString& message, const char* role, int line);

    QLabel* m_message;
    QPushButton* m_goToLine;
    int m_line = 0;
};

} // namespace fuselens
