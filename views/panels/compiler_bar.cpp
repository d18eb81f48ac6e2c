#include "views/panels/compiler_bar.h"

#include "engine/report/encoding.h"
#include "engine/report/sentences.h"
#include "views/model/text.h"
#include "views/widgets/controls.h"

#include <QPushButton>
#include <QSignalBlocker>
#include <QTabBar>

#include <algorithm>

namespace fuselens {
namespace {

/// A failure's message can be a whole log, and must not push the graph off the screen.
constexpr int maxFaultColumns = 240;

/// Only a fusion has a graph, so a row that holds several is shown by its worst.
std::string describeStandIn(const Scope& scope) {
    const int worst = scope.row() && !scope.isFusion() ? scope.overview->worstFusionUnder(scope.index) : -1;
    return worst < 0 ? "" : "This is " + scope.overview->rows[worst].name + ", the fusion here that loses the most. ";
}

} // namespace

CompilerBar::CompilerBar()
    : m_switch(new QTabBar), m_tryCuts(new QPushButton("Try these cuts")), m_difference(makeLabel()),
      m_fault(makeLabel({}, "bad")) {
    m_switch->setAccessibleName("Compiler");
    m_switch->setExpanding(false);
    m_switch->setElideMode(Qt::ElideRight);
    m_difference->setAccessibleName("Difference");
    m_fault->setAccessibleName("Fault of the other compiler");
    m_switch->setProperty("role", "switch");
    m_switch->setUsesScrollButtons(false);
    m_tryCuts->setProperty("role", "small");
    for (QLabel* label : {m_difference, m_fault}) {
        label->setWordWrap(true);
        label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    }
    m_fault->setContentsMargins(9, 0, 6, 3);
    QHBoxLayout* bar = makeBar();
    bar->setContentsMargins(8, 5, 6, 3);
    bar->setSpacing(10);
    bar->addWidget(m_switch, 0, Qt::AlignVCenter);
    bar->addWidget(m_difference, 1);
    bar->addWidget(m_tryCuts);
    auto* page = new QFrame;
    page->setProperty("role", "canvas");
    QVBoxLayout* column = makeColumn(page);
    column->addLayout(bar);
    column->addWidget(m_fault);
    makeColumn(this)->addWidget(page);

    connect(m_switch, &QTabBar::currentChanged, this,
            [this](int tab) { Q_EMIT compilerPicked(m_compilers.at(tab), std::nullopt); });
    connect(m_tryCuts, &QPushButton::clicked, this,
            [this] { Q_EMIT cutsWanted(cutsToTry(shown().fusion(), m_rival)); });
}

void CompilerBar::showNext() {
    if (m_switch->count() > 0)
        m_switch->setCurrentIndex((m_switch->currentIndex() + 1) % m_switch->count());
}

/// The compilers that Fuselens can run have a tab even with no data, where it says how to record some.
void CompilerBar::listCompilers() {
    m_compilers = {ownCompiler};
    m_compilers.insert(m_compilers.end(), runnableCompilers.begin(), runnableCompilers.end());
    for (const auto& [compiler, other] : shown().fusion().others)
        if (std::ranges::count(m_compilers, compiler) == 0)
            m_compilers.push_back(compiler);
    const QSignalBlocker quiet(m_switch);
    while (m_switch->count() > m_compilers.size())
        m_switch->removeTab(m_switch->count() - 1);
    for (int tab = 0; tab < m_compilers.size(); ++tab) {
        if (tab == m_switch->count())
            m_switch->addTab({});
        m_switch->setTabText(tab, qt(labelOfCompiler(m_compilers[tab])).replace('&', "&&"));
        if (m_compilers[tab] == shown().compiler())
            m_switch->setCurrentIndex(tab);
    }
}

void CompilerBar::showScope() {
    const FusionReport& fusion = shown().fusion();
    listCompilers();
    if (!shown().isOwn())
        m_rival = shown().compiler();
    else if (!fusion.others.contains(m_rival))
        m_rival = fusion.others.empty() ? "" : compilersOf(fusion).at(isPlanned(fusion) ? 1 : 0);

    const bool hasRival = fusion.others.contains(m_rival);
    m_difference->setText(
        qt(describeStandIn(scope()) + (hasRival ? describeDifference(fusion, m_rival) : "")).trimmed());
    // A wrong result must not hide behind the switch, so Fuselens's own tab shows that of any compiler.
    std::string fault = describeFault(fusion, m_rival);
    for (const auto& [compiler, other] : fusion.others)
        if (fault.empty() && shown().isOwn())
            fault = describeFault(fusion, compiler);
    m_fault->setText(qt(clipped(fault, maxFaultColumns)).simplified());
    m_fault->setToolTip(plainToolTip(qt(clipped(fault, 10 * maxFaultColumns))));
    m_fault->setVisible(!fault.empty());
    m_tryCuts->setVisible(hasRival && !cutsToTry(fusion, m_rival).empty());
    m_tryCuts->setToolTip(plainToolTip("Fuselens plans the fusion again, with the cuts that only " +
                                       qt(labelOfCompiler(m_rival)) + " makes."));
}

} // namespace fuselens
