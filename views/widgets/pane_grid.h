// Four panes of tabbed panels, two above two. The user drags a tab to another pane to see two panels side by side, and
// double-clicks a tab to give its pane the whole window. A panel that has nothing to show has no tab.
#pragma once

#include <QVariantMap>
#include <QWidget>

#include <array>
#include <optional>
#include <vector>

class QRubberBand;
class QSplitter;
class QStackedWidget;
class QTabBar;

namespace fuselens {

class PaneGrid : public QWidget {
    Q_OBJECT

public:
    enum class Pane { TopLeft, TopRight, BottomLeft, BottomRight };
    enum class Focus { Follows, Stays };

    struct Tab {
        QString name; ///< This identifies it in a saved layout and in `--show`.
        QString title;
        QWidget* panel = nullptr;
        Pane home = Pane::TopLeft;
        QWidget* tools = nullptr; ///< These stand beside the tabs while the panel is in front.
    };

    PaneGrid();

    /// Tabs keep the order in which they were added, unless `before` names one to precede.
    void addPanel(const Tab& tab, const QString& before = {});
    std::vector<Tab> tabs() const;
    /// Shows or hides a panel's tab. A hidden panel comes back to the front if it was there.
    void setAvailable(const QString& name, bool available);
    bool isAvailable(const QString& name) const;
    /// Brings a panel to the front of its pane. Returns false if there is no such panel, or it has nothing to show.
    bool raisePanel(const QString& name, Focus focus = Focus::Follows);
    /// Returns true if the two panels share a pane, so that only one of them can be seen.
    bool sharePane(const QString& first, const QString& second) const;
    bool isInFront(const QString& name) const;

    QVariantMap savedLayout() const;
    /// Whatever `layout` lacks, or has in a form that is not understood, stays as it is.
    void restoreLayout(const QVariantMap& layout);
    void resetLayout();

Q_SIGNALS:
    void availabilityChanged();

protected:
    /// The left panes hold the tables and the graph, which need more width than the text on the right.
    static constexpr double leftShare = 0.64;

    /// Sets the top row's share of the height and the bottom left pane's share of the width. Neither applies once the
    /// user has dragged that divider.
    void suggestShares(double top, double bottomLeft);
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    struct PlacedTab : Tab {
        Pane pane = Pane::TopLeft;
        bool isAvailable = true;
    };
    struct PaneWidgets {
        QWidget* frame = nullptr;
        QTabBar* bar = nullptr;
        QWidget* toolBar = nullptr;
        QStackedWidget* pages = nullptr;
        QString wanted; ///< The panel that was last brought to the front. It may have no tab at present.
    };
    struct Divider {
        QSplitter* splitter = nullptr;
        double suggested = 0.5;
        std::optional<double> chosen; ///< The first side's share, once the user has dragged the divider.
    };

    PaneWidgets makePane(Pane pane);
    const PlacedTab* find(const QString& name) const;
    PlacedTab* find(const QString& name);
    void place(PlacedTab& tab, Pane pane);
    void refresh();
    void refreshPane(Pane pane);
    void applyShares();
    std::optional<Pane> paneAt(QPoint globalPosition) const;

    std::vector<PlacedTab> m_tabs;
    std::array<PaneWidgets, 4> m_panes;
    std::array<Divider, 3> m_dividers; ///< Between the rows, within the top row, and within the bottom row.
    std::optional<Pane> m_maximised;
    QString m_dragged;
    QRubberBand* m_dropMark;
};

} // namespace fuselens
