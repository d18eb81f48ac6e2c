// A time as one bar, divided into its parts, with a legend that names each part and gives its time.
#pragma once

#include <QColor>
#include <QWidget>

#include <vector>

namespace fuselens {

struct BarPart {
    QString name;
    double us = 0;
    QColor colour;
    bool isEstimate = false;
};

QWidget* makeStackedBar(const QString& name, const std::vector<BarPart>& parts);

} // namespace fuselens
