#include "app/window/navigator.h"

#include <algorithm>

namespace fuselens {

Navigator::Navigator(Workspace& workspace, PanelGroup& panels) : m_workspace(workspace), m_panels(panels) {
    connect(&workspace, &Workspace::changed, this, &Navigator::update);
    connect(&panels, &PanelGroup::rowPicked, this, &Navigator::pickRow);
    // Whatever is selected while a group is the Scope belongs to the one fusion of it that is on show.
    connect(&panels, &PanelGroup::selected, this, [this] {
        const Scope& scope = m_panels.scope();
        if (scope.row() && scope.row()->isGroup())
            if (const int fusion = scope.overview->worstFusionUnder(scope.index);
                fusion >= 0 && &scope.overview->fusionOf(scope.overview->rows[fusion]) == &m_panels.shown()->fusion())
                pickRow(fusion);
    });
}

void Navigator::setGrouping(Overview::Grouping grouping) {
    m_grouping = grouping;
    m_overview.reset();
    update();
}

void Navigator::pickRow(int row, const std::optional<Selection>& selection, const std::string& compiler) {
    const std::shared_ptr<const Overview> overview = m_overview;
    const int worst = overview->worstFusionUnder(row);
    const OverviewRow& target = overview->rows[worst >= 0 ? worst : row];
    const int id = target.script >= 0 ? m_documentIds[target.script] : m_workspace.current()->id;
    const Document& document = *std::ranges::find(m_workspace.documents(), id, &Document::id);
    m_key = overview->rows[row].key;
    m_keyIsFor = {id, worst >= 0 ? target.fusion : document.fusion};
    m_workspace.choose(m_keyIsFor.first, m_keyIsFor.second);
    if (selection && m_overview == overview)
        m_panels.regroup(compiler.empty() ? leadingCompilerOf(m_panels.shown()->fusion()) : compiler, selection);
}

void Navigator::updateOverview(const std::vector<const Document*>& group) {
    std::vector<int> ids(group.size());
    std::ranges::transform(group, ids.begin(), &Document::id);
    std::vector<ScriptReport> scripts = scriptsOf(group);
    if (m_overview && ids == m_documentIds && scripts == m_overview->scripts)
        return;
    m_documentIds = std::move(ids);
    m_overview =
        std::make_shared<Overview>(overviewOf(std::move(scripts), group.front()->groupTitle.toStdString(), m_grouping));
}

/// Returns true if it has chosen a fusion, and so has updated the panels.
bool Navigator::startOnWorst(const std::vector<const Document*>& group) {
    // A script's error is what its author needs to see first.
    if (std::ranges::any_of(group, &Document::isChosen) || std::ranges::any_of(group, &Document::isWaiting) ||
        (group.size() == 1 && !group.front()->failures.empty()))
        return false;
    const int worst = m_overview->worstFusionUnder(0);
    if (worst >= 0)
        pickRow(worst);
    return worst >= 0;
}

int Navigator::rowFor(const Document& document, const std::vector<const Document*>& group) {
    if (std::ranges::none_of(group, &Document::isChosen) && (group.size() > 1 || document.failures.empty()))
        return 0;
    if (const int row = m_overview->find(m_key); row >= 0 && m_keyIsFor == std::pair(document.id, document.fusion)) {
        const OverviewRow& kept = m_overview->rows[row];
        if (kept.kind != OverviewRow::Kind::Fusion || kept.fusion == document.fusion)
            return row;
    }
    const auto script = static_cast<int>(std::ranges::find(m_documentIds, document.id) - m_documentIds.begin());
    return m_overview->rowOf(script, document.fusion);
}

void Navigator::update() {
    const Document* const document = m_workspace.current();
    if (!document) {
        m_overview.reset();
        m_panels.show(nothingShown(), {});
        return Q_EMIT moved();
    }
    const std::vector<const Document*> group = m_workspace.groupOf(*document);
    updateOverview(group);
    if (startOnWorst(group))
        return;
    const Scope scope = {m_overview, rowFor(*document, group)};
    const std::vector<FusionReport>& fusions = document->report->fusions;
    const bool isBesideFusions = scope.isInStep() && scope.index > 0 && m_overview->worstFusionUnder(scope.index) < 0;
    const int index =
        fusions.empty() || isBesideFusions ? -1 : std::clamp(document->fusion, 0, static_cast<int>(fusions.size()) - 1);
    Shown shown = m_panels.shown();
    if (&shown->report() != document->report.get() || shown->index() != index) {
        // The switch stays where it is, if the new fusion has that compiler too, or a job may yet add it.
        const bool staysOnOther = index >= 0 && (fusions[index].others.contains(shown->compiler()) ||
                                                 (document->isWaiting && !shown->isOwn()));
        shown = std::make_shared<ShownFusion>(document->report, index, staysOnOther ? shown->compiler() : "");
    }
    m_panels.show(shown, scope);
    Q_EMIT moved();
}

} // namespace fuselens
