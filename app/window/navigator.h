// Keeps the panels on one row of the Overview of whatever is open, and keeps the Workspace's current fusion in step
// with that row. What has just been opened starts on the fusion that loses the most time.
#pragma once

#include "app/window/workspace.h"
#include "views/widgets/panel.h"

namespace fuselens {

class Navigator final : public QObject {
    Q_OBJECT

public:
    Navigator(Workspace& workspace, PanelGroup& panels);

    void setGrouping(Overview::Grouping grouping);
    /// Makes a row of the present Overview the Scope. The Selection, if any, is in the terms of `compiler`, or else of
    /// the compiler that leads the fusion.
    void pickRow(int row, const std::optional<Selection>& selection = std::nullopt, const std::string& compiler = {});

Q_SIGNALS:
    /// The panels have been given what to show, which may be what they had.
    void moved();

private:
    void update();
    void updateOverview(const std::vector<const Document*>& group);
    bool startOnWorst(const std::vector<const Document*>& group);
    int rowFor(const Document& document, const std::vector<const Document*>& group);

    Workspace& m_workspace;
    PanelGroup& m_panels;
    Overview::Grouping m_grouping = Overview::Grouping::ByModule;
    std::shared_ptr<const Overview> m_overview;
    std::vector<int> m_documentIds; ///< The Document of each of the Overview's scripts.
    std::string m_key;              ///< The key of the Scope's row.
    std::pair<int, int> m_keyIsFor; ///< The Workspace's current Document and fusion, when that row was picked.
};

} // namespace fuselens
