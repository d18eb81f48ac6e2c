#include "app/window/screenshot.h"

#include "app/system/output_files.h"
#include "app/window/experiments_panel.h"
#include "app/window/inspector.h"
#include "app/window/main_window.h"
#include "views/code/code_panel.h"
#include "views/graph/graph_panel.h"
#include "views/graph/graph_view.h"

#include <QBuffer>
#include <QEventLoop>

namespace fuselens {
namespace {

void waitUntilSettled(const MainWindow& window) {
    QEventLoop loop;
    QTimer poll;
    // It must be settled twice in a row, so that the layouts and repaints that the last change asked for are done.
    bool wasSettled = false;
    QObject::connect(&poll, &QTimer::timeout, [&] {
        if (std::exchange(wasSettled, window.isSettled()) && wasSettled)
            loop.quit();
    });
    poll.start(30);
    loop.exec();
}

std::optional<Selection> selectionNamed(const ShownFusion& shown, const QString& pose) {
    const QString kind = pose.section('=', 0, 0);
    bool isNumber = false;
    const int number = pose.section('=', 1).toInt(&isNumber);
    if (!isNumber || number < 0)
        return std::nullopt;
    if (kind == "segment" && number < shown.segments().size())
        return Selection{number};
    if (kind == "cut" && number < shown.cuts().size())
        return selectCut(shown, number);
    return kind == "line" ? selectScriptLine(shown, number) : std::nullopt;
}

int rowNamed(const Scope& scope, const QString& pose) {
    const std::string name = pose.section('=', 1).toStdString();
    for (int row = 0; scope.overview && row < scope.overview->rows.size(); ++row)
        if (const OverviewRow& each = scope.overview->rows[row]; each.name == name && each.segments.empty())
            return row;
    throw Error(ErrorKind::BadInput, "--show " + pose.toStdString() + ": the Overview has no such row");
}

const Finding& topFindingOf(const Scope& scope) {
    if (!scope.row() || scope.row()->findings.empty())
        throw Error(ErrorKind::BadInput, "--show try: there is no finding to try");
    return scope.row()->findings.front();
}

void applyPose(MainWindow& window, const QString& pose) {
    Inspector& inspector = window.inspector();
    if (const qsizetype listing = QStringList{"cuda", "ir", "ptx", "sass"}.indexOf(pose); listing >= 0) {
        inspector.raisePanel("code", Inspector::Focus::Stays);
        return inspector.code->showListing(static_cast<CodePanel::Listing>(listing));
    }
    if (pose.startsWith("compiler="))
        window.panels().regroup(pose.section('=', 1).toStdString());
    else if (pose.startsWith("row="))
        window.navigator().pickRow(rowNamed(window.panels().scope(), pose));
    else if (pose == "open")
        inspector.graph->openSelectedCard();
    else if (pose == "compare" && window.workspace().documents().size() > 1)
        window.workspace().compareWith(window.workspace().documents().front());
    else if (pose == "try")
        window.experiments().tryFinding(topFindingOf(window.panels().scope()).experiment);
    else if (pose == "fit")
        inspector.graph->view()->fit();
    else if (const auto selection = selectionNamed(*window.panels().shown(), pose))
        window.panels().select(*selection);
    else if (!inspector.raisePanel(pose, Inspector::Focus::Stays))
        throw Error(ErrorKind::BadInput, "--show " + pose.toStdString() + ": there is no such thing to show");
}

} // namespace

void saveScreenshot(MainWindow& window, const QStringList& poses, const QString& path) {
    waitUntilSettled(window);
    for (const QString& pose : poses) {
        applyPose(window, pose);
        waitUntilSettled(window);
    }
    QBuffer png;
    QImage picture = window.grab().toImage();
    picture.setText("Software", screenshotSignature);
    ensure(picture.save(&png, "PNG"), "a picture of the window can be encoded");
    writeOutput(path.toStdString(), OutputKind::Screenshot, png.data().toStdString());
}

} // namespace fuselens
