// What the compiler on show made of the script: the selected kernel as source, PTX or SASS, and the fusion as IR.
// Another compiler's source has Fuselens's beside it.
#pragma once

#include "views/widgets/panel.h"

class QComboBox;
class QLabel;
class QStackedWidget;
class QTabBar;
class QToolButton;

namespace fuselens {

class CodeView;
class CounterpartView;
class FindBar;
class Placeholder;

class CodePanel final : public Panel {
    Q_OBJECT

public:
    /// In the order of the tabs.
    enum class Listing { Cuda, Ir, Ptx, Sass };

    CodePanel();

    void showListing(Listing listing);
    void startSearch() override;
    /// Says what became of the last `listingsWanted`, should the listing still be missing.
    void setListingsNote(const QString& note);

Q_SIGNALS:
    /// The user asked for PTX or SASS that the Report does not hold. This is sent once for each fusion.
    void listingsWanted();

protected:
    void showFusion(bool continued) override;
    void showSelection() override;

private:
    QLayout* makeToolBar();
    Listing listing() const;
    void showIr();
    void showKernel(const KernelReport& kernel);
    void explain(const QString& title, const QString& explanation);
    void pickLine(int line);

    QTabBar* m_tabs;
    QComboBox* m_kernels;
    QToolButton* m_helpers;
    QStackedWidget* m_pages;
    CodeView* m_code;
    Placeholder* m_placeholder;
    FindBar* m_find;
    QLabel* m_title;
    CounterpartView* m_counterpart;
    QString m_ir; ///< This is built when it is first shown.
    bool m_askedForListings = false;
    std::string m_createdAt;
    QString m_listingsNote;
};

} // namespace fuselens
