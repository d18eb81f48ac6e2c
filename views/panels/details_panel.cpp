#include "views/panels/details_panel.h"

#include "views/widgets/controls.h"

#include <QScrollBar>
#include <QTextBrowser>

namespace fuselens {

DetailsPanel::DetailsPanel() : m_text(new QTextBrowser) {
    m_text->setAccessibleName("Details");
    m_text->setOpenLinks(false);
    m_text->setAcceptDrops(false);
    m_text->document()->setDocumentMargin(8);
    makeColumn(this)->addWidget(m_text);
    setFocusProxy(m_text);
    connect(m_text, &QTextBrowser::anchorClicked, this, [this](const QUrl& link) {
        if (link.scheme() != foldScheme)
            return Q_EMIT picked(followLink(shown(), link, selection().segment));
        if (const auto fold = static_cast<DetailsFold>(link.path().toInt()); m_open.erase(fold) == 0)
            m_open.insert(fold);
        showSelection();
    });
}

void DetailsPanel::showFusion(bool continued) {
    if (!continued)
        m_described = {};
}

void DetailsPanel::showSelection() {
    // A reader who is part way down a segment's details stays there while ops of that segment are picked.
    const bool samePage = m_described.segment == selection().segment && m_described.cut == selection().cut;
    const int position = samePage ? m_text->verticalScrollBar()->value() : 0;
    m_text->setHtml(detailsOf(shown(), selection(), scope(), m_open));
    m_text->verticalScrollBar()->setValue(position);
    m_described = selection();
}

} // namespace fuselens
