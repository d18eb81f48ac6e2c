// The stored runs of the fusion on show, with a choice of what to plot.
#pragma once

#include <QWidget>

#include <optional>
#include <vector>

class QComboBox;

namespace fuselens {

class HistoryPlot;
class Legend;

struct HistoryEntry {
    qint64 run = 0;
    std::string createdAt;
    QString device; ///< Names its line in the plot: "no GPU" for a run that had none.
    int launches = 0;
    std::optional<double> us;
    std::optional<double> copyUs;
};

class HistoryPanel final : public QWidget {
    Q_OBJECT

public:
    HistoryPanel();
    /// The entries come oldest first.
    void setHistory(std::vector<HistoryEntry> entries, qint64 currentRun);

Q_SIGNALS:
    void runOpened(qint64 run);

private:
    void plot();

    QComboBox* m_measure;
    Legend* m_legend;
    HistoryPlot* m_plot;
    std::vector<HistoryEntry> m_entries;
    qint64 m_currentRun = -1;
};

} // namespace fuselens
