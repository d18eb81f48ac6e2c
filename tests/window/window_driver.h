// A fixture that works the real window as a user would, with mouse and key events, in a home folder of its own. Every
// model in the window runs under QAbstractItemModelTester.
#pragma once

#include "app/window/main_window.h"
#include "tests/window/made_reports.h"
#include "views/code/code_view.h"
#include "views/graph/graph_view.h"
#include "views/widgets/table_view.h"

#include <QtTest/qtestkeyboard.h>
#include <QtTest/qtestmouse.h>
#include <gmock/gmock.h>

void PrintTo(const QString& text, std::ostream* stream);

namespace fuselens {

/// Takes a QString or a std::string.
MATCHER_P(Has, part, "") {
    if constexpr (std::is_same_v<std::decay_t<decltype(arg)>, QString>)
        return arg.contains(QString(part));
    else
        return QString::fromStdString(arg).contains(QString(part));
}

class WindowDriver : public testing::Test {
protected:
    WindowDriver();

    /// Closes the window if there is one, and opens a new one with the same home folder.
    void start();
    static bool waitFor(const std::function<bool()>& holds);
    void settle();

    /// Gives the file's path.
    QString write(const QString& name, const std::string& contents);
    void open(const QString& path);
    /// Opens a script that never ends, and lets its time run out once it has printed something.
    void openAndTimeOut(const QString& path);
    void open(const Report& report, const QString& name = "report.json");
    /// A script whose first line is a cue for pretend_host.
    QString writeScript(const std::string& cue, const QString& name = "script.py");

    /// Brings a panel to the front, by the name that `--show` takes.
    void raise(const QString& panel);
    /// Finds a widget by its accessible name or a button by its text, and brings its panel to the front.
    template <class Widget = QWidget>
    Widget* named(const QString& name) {
        return static_cast<Widget*>(findWidget(name, Widget::staticMetaObject));
    }
    /// What a label or a text view says.
    QString textOf(const QString& name);
    /// Whether a visible label contains the text.
    bool says(const QString& text);
    GraphView* graph() { return named<GraphView>("Graph of segments"); }
    const Selection& selection() { return window->panels().selection(); }
    /// The titles of the graph's nodes of one kind, each followed by its badge.
    QStringList titles(SceneNode::Kind kind);
    /// Lists one column of a table, or of the open rows of a tree.
    QStringList column(const QString& table, int index);

    void press(const QKeySequence& keys);
    void type(const QString& text);
    void click(QWidget* widget, QPointF position = {});
    void clickRow(const QString& table, int row);
    void clickLine(const QString& view, int line);
    /// Just below the middle of its top edge, which on a card is the heading.
    QPoint pointOf(const Selection& shown);
    static void drag(QWidget* widget, QPoint from, QPoint to);
    static void turnWheel(QWidget* widget, QPoint position, int notches, Qt::KeyboardModifiers modifiers = {});
    /// Has `work` done in the next modal dialog.
    static void inNextDialog(const std::function<void(QWidget* dialog)>& work);

    QTemporaryDir home;
    Surroundings surroundings;
    Settings settings;
    std::unique_ptr<MainWindow> window;

private:
    QWidget* findWidget(const QString& name, const QMetaObject& type);
};

} // namespace fuselens
