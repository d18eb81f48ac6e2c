// The switch that regroups the graph by compiler, with the sentence that says how another compiler differs from
// Fuselens. While Fuselens is on show, that sentence is about the other compiler that was shown last. The bar
// also names the fusion that stands in for a folder or a module.
#pragma once

#include "views/widgets/panel.h"

class QLabel;
class QPushButton;
class QTabBar;

namespace fuselens {

class CompilerBar final : public Panel {
    Q_OBJECT

public:
    CompilerBar();

    /// Switches to the next compiler, and from the last one to the first.
    void showNext();

Q_SIGNALS:
    /// The user wants Fuselens to plan again, with cuts after these values of the Definition.
    void cutsWanted(const std::vector<int>& values);

protected:
    void showScope() override;

private:
    void listCompilers();

    QTabBar* m_switch;
    QPushButton* m_tryCuts;
    QLabel* m_difference;
    QLabel* m_fault;
    std::vector<std::string> m_compilers; ///< In the order of the tabs.
    std::string m_rival;                  ///< The compiler that the sentence compares with Fuselens.
};

} // namespace fuselens
