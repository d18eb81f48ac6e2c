#include "tests/window/window_driver.h"

#include "app/system/files.h"
#include "app/window/inspector.h"
#include "engine/report/json.h"
#include "views/graph/graph_panel.h"

#include <QAbstractButton>
#include <QAbstractItemModelTester>
#include <QLabel>
#include <QSettings>
#include <QTextBrowser>

void PrintTo(const QString& text, std::ostream* stream) {
    *stream << '"' << text.toStdString() << '"';
}

namespace fuselens {
namespace {

/// Only a failing test waits this long.
constexpr int patienceMs = 30'000;

} // namespace

WindowDriver::WindowDriver() : surroundings{Installation::current(), home.filePath("runs.db"), true} {
    QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, home.path());
    qputenv("XDG_CACHE_HOME", home.path().toLocal8Bit());
    surroundings.installation.embeddedHost = PRETEND_HOST;
    settings.python = PRETEND_HOST;
    settings.appearance = Appearance::Light;
}

void WindowDriver::start() {
    if (window)
        window->close();
    window.reset();
    applyTheme(settings.appearance);
    window = std::make_unique<MainWindow>(surroundings, settings, MainWindow::Memory::Keeps);
    for (QAbstractItemModel* model : window->findChildren<QAbstractItemModel*>())
        new QAbstractItemModelTester(model, QAbstractItemModelTester::FailureReportingMode::Fatal, model);
    window->resize(1600, 1000);
    window->show();
    ASSERT_TRUE(QTest::qWaitForWindowActive(window.get()));
    settle();
}

bool WindowDriver::waitFor(const std::function<bool()>& holds) {
    return QTest::qWaitFor(holds, patienceMs);
}

void WindowDriver::settle() {
    for (int turn = 0; turn < 2; ++turn) {
        QApplication::processEvents();
        ASSERT_TRUE(waitFor([&] { return window->isSettled(); }));
    }
}

QString WindowDriver::write(const QString& name, const std::string& contents) {
    writeFile(home.filePath(name).toStdString(), contents);
    return home.filePath(name);
}

void WindowDriver::open(const QString& path) {
    if (!window)
        start();
    window->open({path});
    settle();
}

void WindowDriver::openAndTimeOut(const QString& path) {
    window->open({path});
    ASSERT_TRUE(waitFor([&] {
        const Document* document = window->workspace().current();
        return document && document->path == path && !document->output.isEmpty();
    }));
    expireTimeouts();
    settle();
}

void WindowDriver::open(const Report& report, const QString& name) {
    open(write(name, toJson(report)));
}

QString WindowDriver::writeScript(const std::string& cue, const QString& name) {
    const std::string text = chainReport().scriptText;
    return write(name, cue + text.substr(text.find('\n')));
}

void WindowDriver::raise(const QString& panel) {
    Inspector& inspector = window->inspector();
    if (inspector.isInFront(panel) || !inspector.raisePanel(panel, PaneGrid::Focus::Stays))
        return;
    QApplication::processEvents();
    ASSERT_TRUE(waitFor([&] { return !inspector.graph->isLayingOut(); }));
}

QWidget* WindowDriver::findWidget(const QString& name, const QMetaObject& type) {
    QWidget* hidden = nullptr;
    for (QWidget* widget : window->findChildren<QWidget*>()) {
        const auto* button = qobject_cast<QAbstractButton*>(widget);
        if (!type.cast(widget) || (widget->accessibleName() != name && !(button && button->text() == name)))
            continue;
        if (widget->isVisible())
            return widget;
        hidden = widget;
    }
    if (!hidden)
        throw std::runtime_error("no widget is named " + name.toStdString());
    for (const PaneGrid::Tab& tab : window->inspector().tabs())
        if (tab.panel == hidden || tab.panel->isAncestorOf(hidden))
            raise(tab.name);
    return hidden;
}

QString WindowDriver::textOf(const QString& name) {
    QWidget* const widget = named(name);
    const QVariant text = widget->property(qobject_cast<QLabel*>(widget) ? "text" : "plainText");
    return widget->isVisible() ? text.toString().simplified() : QString();
}

bool WindowDriver::says(const QString& text) {
    return std::ranges::any_of(window->findChildren<QLabel*>(), [&](const QLabel* label) {
        return !label->visibleRegion().isEmpty() && label->text().contains(text);
    });
}

QStringList WindowDriver::titles(SceneNode::Kind kind) {
    QStringList found;
    for (const SceneNode& node : graph()->scene().nodes)
        if (node.kind == kind)
            found << (node.title + ' ' + node.badge).simplified();
    return found;
}

QStringList WindowDriver::column(const QString& table, int index) {
    const auto* const view = named<QTreeView>(table);
    QStringList cells;
    for (QModelIndex row = view->model()->index(0, 0); row.isValid(); row = view->indexBelow(row))
        cells << row.siblingAtColumn(index).data().toString();
    return cells;
}

void WindowDriver::press(const QKeySequence& keys) {
    for (int i = 0; i < keys.count(); ++i)
        QTest::keyClick(static_cast<QWidget*>(nullptr), keys[i].key(), keys[i].keyboardModifiers());
}

void WindowDriver::type(const QString& text) {
    QTest::keyClicks(QApplication::focusWidget(), text);
}

void WindowDriver::click(QWidget* widget, QPointF position) {
    ASSERT_FALSE(widget->visibleRegion().isEmpty());
    QTest::mouseClick(widget, Qt::LeftButton, {}, position.toPoint());
}

void WindowDriver::clickRow(const QString& table, int row) {
    auto* const view = named<QTreeView>(table);
    QModelIndex index = view->model()->index(0, 0);
    for (int step = 0; step < row; ++step)
        index = view->indexBelow(index);
    view->scrollTo(index);
    click(view->viewport(), view->visualRect(index).center());
}

void WindowDriver::clickLine(const QString& view, int line) {
    auto* const code = named<CodeView>(view);
    click(code->viewport(), code->rectOfLine(line).center());
}

QPoint WindowDriver::pointOf(const Selection& shown) {
    const QRectF rect = rectOf(graph()->scene(), itemOf(graph()->scene(), shown));
    return graph()->sceneToView().map(QPointF(rect.center().x(), rect.top() + 12)).toPoint();
}

void WindowDriver::drag(QWidget* widget, QPoint from, QPoint to) {
    QTest::mousePress(widget, Qt::LeftButton, {}, from);
    QMouseEvent move(QEvent::MouseMove, to, widget->mapToGlobal(to), Qt::NoButton, Qt::LeftButton, {});
    QApplication::sendEvent(widget, &move);
    QTest::mouseRelease(widget, Qt::LeftButton, {}, to);
}

void WindowDriver::turnWheel(QWidget* widget, QPoint position, int notches, Qt::KeyboardModifiers modifiers) {
    QWheelEvent wheel(position, widget->mapToGlobal(position), {}, {0, 120 * notches}, {}, modifiers, Qt::NoScrollPhase,
                      false);
    QApplication::sendEvent(widget, &wheel);
}

void WindowDriver::inNextDialog(const std::function<void(QWidget*)>& work) {
    QTimer::singleShot(10, qApp, [work] {
        QWidget* const dialog = QApplication::activeModalWidget();
        if (dialog && dialog->isActiveWindow())
            work(dialog);
        else
            inNextDialog(work);
    });
}

} // namespace fuselens

int main(int argc, char** argv) {
    testing::InitGoogleMock(&argc, argv);
    qputenv("QT_QPA_PLATFORM", "offscreen");
    const QApplication application(argc, argv);
    QApplication::setOrganizationName("fuselens");
    QApplication::setQuitOnLastWindowClosed(false);
    return RUN_ALL_TESTS();
}
