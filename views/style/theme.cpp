#include "views/style/theme.h"

#include "views/layout/palette.h"

#include <QApplication>
#include <QFile>
#include <QFontDatabase>
#include <QIconEngine>
#include <QJsonDocument>
#include <QJsonObject>
#include <QPainter>
#include <QPalette>
#include <QSvgRenderer>

namespace fuselens {
namespace {

Theme currentTheme;

QByteArray readResource(const QString& name) {
    QFile file(name);
    return file.open(QFile::ReadOnly) ? file.readAll() : QByteArray();
}

Theme themeFrom(const QJsonObject& colours) {
    const auto get = [&](const char* name) { return QColor(colours[name].toString()); };
    return {get("window"), get("surface"), get("canvas"),   get("border"),  get("text"),      get("muted"),
            get("line"),   get("accent"),  get("onAccent"), get("mark"),    get("faintMark"), get("found"),
            get("good"),   get("warning"), get("bad"),      get("badMark"), get("keyword"),   get("type"),
            get("number"), get("string"),  get("comment"),  get("call")};
}

QPalette paletteOf(const Theme& colours) {
    QPalette palette(colours.window, colours.window);
    for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::ToolTipText}) {
        palette.setColor(role, colours.text);
        palette.setColor(QPalette::Disabled, role, colours.line);
    }
    palette.setColor(QPalette::Base, colours.surface);
    palette.setColor(QPalette::ToolTipBase, colours.surface);
    palette.setColor(QPalette::AlternateBase, colours.canvas);
    palette.setColor(QPalette::PlaceholderText, colours.muted);
    palette.setColor(QPalette::Highlight, colours.accent);
    palette.setColor(QPalette::HighlightedText, colours.onAccent);
    palette.setColor(QPalette::Link, colours.accent);
    return palette;
}

QString styleSheetOf(const QJsonObject& colours) {
    QString sheet = QString::fromUtf8(readResource(":/themes/window.qss"));
    for (const QString& name : colours.keys())
        sheet.replace('@' + name + ';', colours[name].toString() + ';');
    return sheet;
}

class TintedIcon final : public QIconEngine {
public:
    explicit TintedIcon(QByteArray svg) : m_svg(std::move(svg)) {}

    void paint(QPainter* painter, const QRect& rect, QIcon::Mode mode, QIcon::State) override {
        const QColor colour = mode == QIcon::Disabled ? theme().border : theme().text;
        QSvgRenderer(QByteArray(m_svg).replace("currentColor", colour.name().toLatin1())).render(painter, rect);
    }
    QPixmap pixmap(const QSize& size, QIcon::Mode mode, QIcon::State state) override {
        QPixmap pixmap(size);
        pixmap.fill(Qt::transparent);
        QPainter painter(&pixmap);
        paint(&painter, pixmap.rect(), mode, state);
        return pixmap;
    }
    QIconEngine* clone() const override { return new TintedIcon(m_svg); }

private:
    QByteArray m_svg;
};

} // namespace

const Theme& theme() {
    return currentTheme;
}

void applyTheme(Appearance appearance) {
    // Qt 6.4 cannot be asked for the desktop's scheme, but its first palette follows it.
    static const bool desktopIsDark = QApplication::palette().window().color().lightness() < 128;
    const bool dark = appearance == Appearance::System ? desktopIsDark : appearance == Appearance::Dark;
    const QJsonObject colours =
        QJsonDocument::fromJson(readResource(dark ? ":/themes/dark.json" : ":/themes/light.json")).object();
    if (!currentTheme.window.isValid())
        QApplication::setStyle("Fusion");
    currentTheme = themeFrom(colours);
    QApplication::setPalette(paletteOf(currentTheme));
    qApp->setStyleSheet(styleSheetOf(colours));
}

QColor colourOfInk(Ink ink) {
    switch (ink) {
    case Ink::Faint: return theme().muted;
    case Ink::Accent: return theme().accent;
    case Ink::Good: return theme().good;
    case Ink::Warning: return theme().warning;
    case Ink::Bad: return theme().bad;
    default: return theme().text;
    }
}

QColor colourOfLoss(Loss loss) {
    return lossRgb(loss);
}

QColor seriesColour(int index) {
    return seriesRgb(index);
}

QColor textColourOn(const QColor& background) {
    const double brightness = 0.299 * background.red() + 0.587 * background.green() + 0.114 * background.blue();
    return brightness > 100 ? Qt::black : Qt::white;
}

QFont codeFont() {
    QFont font = QFontDatabase::systemFont(QFontDatabase::FixedFont);
    font.setStyleHint(QFont::Monospace, QApplication::font().styleStrategy());
    font.setPointSizeF(QApplication::font().pointSizeF());
    return font;
}

QIcon icon(const QString& name) {
    return QIcon(new TintedIcon(readResource(":/icons/" + name + ".svg")));
}

} // namespace fuselens
