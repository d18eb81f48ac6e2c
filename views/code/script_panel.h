// The user's script. Each line that made an op is marked with the colour of that op's segment.
#pragma once

#include "views/widgets/panel.h"

namespace fuselens {

class CodeView;
class FindBar;

class ScriptPanel final : public Panel {
    Q_OBJECT

public:
    ScriptPanel();

    /// Line 0 removes the mark.
    void setErrorLine(int line);
    void startSearch() override;

protected:
    void showFusion(bool continued) override;
    void showSelection() override;

private:
    CodeView* m_code;
    FindBar* m_find;
};

} // namespace fuselens
