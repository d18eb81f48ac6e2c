// Names the colours of a graph or chart, in as many lines as its width needs.
#pragma once

#include "engine/report/table.h"

#include <QIcon>
#include <QWidget>

#include <set>
#include <vector>

namespace fuselens {

class Legend final : public QWidget {
public:
    struct Entry {
        QString name;
        QIcon symbol;
    };

    Legend();

    static QIcon swatch(const QColor& colour);
    static std::vector<Entry> ofLosses(const std::set<Loss>& losses);
    void setEntries(std::vector<Entry> entries);
    int heightForWidth(int width) const override;

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    std::vector<QRect> arrange(int width) const;

    std::vector<Entry> m_entries;
};

} // namespace fuselens
