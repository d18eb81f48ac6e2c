// The top of the window: the path to the Scope, and its figures for the compiler on show. A figure that is not known is
// left out.
#pragma once

#include "views/widgets/panel.h"

#include <array>

class QHBoxLayout;
class QLabel;

namespace fuselens {

class HeaderBar final : public Panel {
public:
    /// `leading` stands before the path.
    explicit HeaderBar(QWidget* leading);

protected:
    void showScope() override;

private:
    void showPath();

    QHBoxLayout* m_ancestors;
    QLabel* m_name;
    QLabel* m_subtitle;
    std::array<QLabel*, 7> m_figures = {};
};

} // namespace fuselens
