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
    /// Hidden while it has nothing to say.
    Banner();

    /// `line` is the script's, or 0.
    void showError(const QString& message, int line = 0);
    void showNotice(const QString& message);
    /// Leaves an error standing.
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
