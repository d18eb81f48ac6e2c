// The window's colours, fonts and icons, light or dark. Widgets read them when they paint and keep no copy.
#pragma once

#include <QColor>
#include <QFont>
#include <QIcon>

#include <string_view>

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

/// From Okabe and Ito's and Tol's palettes for colour-blind readers, and always shown with the name. Grey if unknown.
QColor colourOfScheduler(std::string_view scheduler);
/// The same palette, for the series of a chart.
QColor seriesColour(int index);
/// Black or white, whichever reads better on `background`.
QColor textColourOn(const QColor& background);

QFont codeFont();
/// resources/icons/NAME.svg in the colour of the text, sharp at any size and pixel ratio.
QIcon icon(const QString& name);

} // namespace fuselens
