// Shows the details of the Selection, and follows their links.
#pragma once

#include "views/panels/details.h"
#include "views/widgets/panel.h"

class QTextBrowser;

namespace fuselens {

class DetailsPanel final : public Panel {
public:
    DetailsPanel();

protected:
    void showFusion(bool continued) override;
    void showSelection() override;

private:
    QTextBrowser* m_text;
    Selection m_described;
    DetailsFolds m_open;
};

} // namespace fuselens
