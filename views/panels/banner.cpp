#include "views/panels/banner.h"

#include "views/model/text.h"
#include "views/widgets/controls.h"

#include <QPushButton>

namespace fuselens {
namespace {

// A script's error can be of any length, and must not push the window off the screen.
constexpr int maxBannerLines = 6;
constexpr int maxBannerCharacters = 600;

} // namespace

Banner::Banner() : m_message(makeLabel()), m_goToLine(new QPushButton("Go to the line")) {
    m_message->setAccessibleName("Message");
    m_message->setWordWrap(true);
    m_message->setMinimumWidth(100);
    m_message->setTextInteractionFlags(Qt::TextSelectableByMouse);
    QToolButton* dismiss = makeButton("close", "Dismiss the message");
    QHBoxLayout* bar = makeBar(this);
    bar->setContentsMargins(10, 4, 6, 4);
    bar->addWidget(m_message, 1);
    bar->addWidget(m_goToLine);
    bar->addWidget(dismiss);
    connect(dismiss, &QToolButton::clicked, this, &QWidget::hide);
    connect(m_goToLine, &QPushButton::clicked, this, [this] { Q_EMIT lineWanted(m_line); });
    hide();
}

void Banner::showError(const QString& message, int line) {
    display(message, "error", line);
}

void Banner::showNotice(const QString& message) {
    display(message, "notice", 0);
}

void Banner::dismissNotice() {
    if (property("role") == QString("notice"))
        hide();
}

void Banner::display(const QString& message, const char* role, int line) {
    const QString head = message.section('\n', 0, maxBannerLines - 1).left(maxBannerCharacters);
    const bool isCut = head.size() < message.size();
    m_message->setText(isCut ? head + u'…' : head);
    m_message->setToolTip(isCut ? plainToolTip(message.left(10 * maxBannerCharacters)) : QString());
    m_line = line;
    m_goToLine->setText(QString("Go to line %1").arg(line));
    m_goToLine->setVisible(line > 0);
    setRole(this, role);
    show();
}

} // namespace fuselens
