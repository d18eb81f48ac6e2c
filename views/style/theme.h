// The window's colours, fonts and icons, light or dark. Widgets read them when they paint and keep no copy.
#pragma once

#include "engine/report/table.h"

#include <QColor>
#include <QFont>
#include <QIcon>

namespace fuselens {

/// Each colour is the key of the same name in resources/themes/*.json.
struct Theme {
    QColor window, surface, canvas, border;
    QColor text, muted, line, accent, onAccent;
    QColor mark, faintMark, found;
    QColor good, warning, bad, badMark;
    QColor keyword, type, number, string, comment, call;
};

enum class Appearance { System, Light, Dark };

const Theme& theme();
/// Sets the application's style, palette and style sheet. Call it before making any widget.
void applyTheme(Appearance appearance);

QColor colourOfInk(Ink ink);
/// Returns a colour of views/layout/palette.h. It must always be shown together with a figure or a legend.
QColor colourOfLoss(Loss loss);
/// Returns a colour of the same palette, for a series of a chart.
QColor seriesColour(int index);
/// Returns black or white, whichever reads better on `background`.
QColor textColourOn(const QColor& background);

QFont codeFont();
/// Draws resources/icons/NAME.svg in the colour of the text, sharply at any size and pixel ratio.
QIcon icon(const QString& name);

} // namespace fuselens
