// fuselens-gui: the window. `fuselens [FILE…]` starts it, so that the command line itself needs no Qt.
#include "app/system/machine.h"
#include "app/system/output_files.h"
#include "app/window/main_window.h"
#include "app/window/screenshot.h"
#include "engine/confinement/confinement.h"
#include "views/model/text.h"

#include <QApplication>
#include <QCommandLineParser>
#include <QFileInfo>

#include <clocale>
#include <iostream>

namespace fuselens {
namespace {

constexpr QSize screenshotSize = {1600, 900};
constexpr int maxSide = 8192;

[[noreturn]] void refuse(const QString& message) {
    throw Error(ErrorKind::BadInput, message.toStdString());
}

void parse(QCommandLineParser& options) {
    options.setApplicationDescription(
        "Opens scripts, folders of them, Report files and results databases in a window.");
    options.addPositionalArgument("FILE", "A script, a folder, a Report or a database.", "[FILE…]");
    const QCommandLineOption help = options.addHelpOption();
    const QCommandLineOption version = options.addVersionOption();
    options.addOptions({
        {"db", "The results database.", "FILE"},
        {"python", "The Python that has PyTorch.", "EXE"},
        {"arch", "The GPU to plan for, such as sm_90.", "ARCH"},
        {"host", "Runs on another machine, over ssh.", "USER@HOST"},
        {"timeout", "The time limit for a script.", "SECONDS"},
        {"shape", "Sizes for an input that the script leaves open.", "SPEC"},
        {"allow-read", "Lets scripts also read this file or folder.", "PATH"},
        {"allow-env", "Lets scripts see this environment variable.", "NAME"},
        {"trust", "Runs scripts even where the system cannot confine them."},
        {"keep-values", "Keeps real tensor values in saved Reports and exports."},
        {"no-cache", "Compiles every kernel afresh."},
        {"theme", "light or dark.", "NAME"},
        {"size", "The window's size, such as 1366x768.", "WxH"},
        {"screenshot", "Saves the window once it has loaded, and exits.", "OUT.png"},
        {"show",
         "What to bring up before the screenshot, in order: row=NAME, compiler=nvfuser, segment=N, cut=N or line=N; "
         "a panel, such as roofline, step, timing, host or tensors; cuda, ir, ptx or sass; open, for the selected "
         "card; "
         "fit; try, for the top finding; or compare, for the last file against the first.",
         "LIST"},
    });
    std::vector<std::string> arguments;
    for (const QString& argument : QApplication::arguments())
        arguments.push_back(argument.toStdString());
    refuseEmptyArguments(arguments);
    if (!options.parse(QApplication::arguments()))
        refuse(options.errorText());
    if (options.isSet(help))
        options.showHelp();
    if (options.isSet(version))
        options.showVersion();
}

Settings settingsOf(const QCommandLineParser& options) {
    Settings settings = loadSettings();
    for (const auto& [name, text] :
         {std::pair("python", &settings.python), {"arch", &settings.arch}, {"host", &settings.remote}})
        if (options.isSet(name))
            *text = options.value(name);
    if (options.isSet("timeout"))
        settings.timeoutSeconds = options.value("timeout").toDouble();
    if (!(settings.timeoutSeconds > 0))
        refuse("--timeout needs a number of seconds above 0");
    if (const QString name = options.value("theme"); name == "light" || name == "dark")
        settings.appearance = name == "dark" ? Appearance::Dark : Appearance::Light;
    else if (options.isSet("theme"))
        refuse("--theme is light or dark");
    settings.shapes = options.values("shape");
    settings.useCache = !options.isSet("no-cache");
    for (const QString& path : options.values("allow-read"))
        settings.access.paths.push_back(path.toStdString());
    for (const QString& name : options.values("allow-env"))
        settings.access.variables.push_back(name.toStdString());
    settings.access.isTrusted = options.isSet("trust");
    settings.keepValues = options.isSet("keep-values");
    return settings;
}

QSize sizeOf(const QString& text) {
    const QSize size(text.section('x', 0, 0).toInt(), text.section('x', 1).toInt());
    if (size.isEmpty() || size.width() > maxSide || size.height() > maxSide)
        refuse(QString("--size needs a width and a height of at most %1, such as 1366x768").arg(maxSide));
    return size;
}

/// Looks for the driver's device file, on Linux and under WSL. The window never loads the driver itself.
bool hasGpu() {
    return QFileInfo::exists("/dev/nvidiactl") || QFileInfo::exists("/dev/dxg");
}

/// Returns true if the user chose a platform. Otherwise Qt may fall back on drawing off screen, where screenshots work.
bool choosePlatform() {
    if (!qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM"))
        return true;
    QByteArray platforms;
    if (!qEnvironmentVariableIsEmpty("DISPLAY"))
        platforms += "xcb;";
    if (!qEnvironmentVariableIsEmpty("WAYLAND_DISPLAY"))
        platforms += "wayland;";
    qputenv("QT_QPA_PLATFORM", platforms + "offscreen");
    return false;
}

/// Qt aborts when it cannot start. That means something is missing, so it must not look like a crash.
void exitInsteadOfAborting(QtMsgType type, const QMessageLogContext&, const QString& message) {
    std::cerr << message.toStdString() << '\n';
    if (type == QtFatalMsg)
        std::_Exit(static_cast<int>(ErrorKind::Missing));
}

void prepareForScreenshot() {
    // Subpixel text suits one screen, and has coloured fringes on any other.
    QFont font = QApplication::font();
    font.setStyleStrategy(QFont::NoSubpixelAntialias);
    QApplication::setFont(font);
    qInstallMessageHandler([](QtMsgType, const QMessageLogContext&, const QString& message) {
        if (!message.startsWith("This plugin does not support"))
            std::cerr << message.toStdString() << '\n';
    });
}

void takeScreenshot(MainWindow& window, const QCommandLineParser& options) {
    const auto report = [](const QString& message) { std::cerr << message.toStdString() << '\n'; };
    QObject::connect(&window.workspace(), &Workspace::failed, report);
    saveScreenshot(window, options.values("show").join(',').split(',', Qt::SkipEmptyParts),
                   options.value("screenshot"));
    for (const Document& document : window.workspace().documents())
        for (const JobFailure& failure : document.failures)
            report(messageOf(document, failure));
}

int run(bool hasDisplay) {
    QCommandLineParser options;
    parse(options);
    const bool isScreenshot = options.isSet("screenshot");
    if (!hasDisplay && !isScreenshot)
        throw Error(ErrorKind::Missing, "there is no display: use `fuselens inspect FILE`, or --screenshot OUT.png");
    const Settings settings = settingsOf(options);
    if (isScreenshot) {
        requireWritable(options.value("screenshot").toStdString(), OutputKind::Screenshot);
        prepareForScreenshot();
    }
    applyTheme(settings.appearance);

    const QString database = options.isSet("db") ? options.value("db") : qt(defaultDatabasePath().native());
    MainWindow window({Installation::current(), QFileInfo(database).absoluteFilePath(), hasGpu(),
                       qt(whyNoConfinement().value_or(""))},
                      settings, isScreenshot ? MainWindow::Memory::Forgets : MainWindow::Memory::Keeps);
    if (options.isSet("size") || isScreenshot)
        window.resize(options.isSet("size") ? sizeOf(options.value("size")) : screenshotSize);
    window.show();
    window.open(options.positionalArguments());
    if (!isScreenshot)
        return QApplication::exec();
    takeScreenshot(window, options);
    return 0;
}

} // namespace
} // namespace fuselens

int main(int argc, char** argv) {
    using namespace fuselens;
    cleanUpOnSignals();
    const bool isPlatformChosen = choosePlatform();
    const QtMessageHandler usualHandler = qInstallMessageHandler(exitInsteadOfAborting);
    const QApplication application(argc, argv);
    qInstallMessageHandler(usualHandler);
    // QApplication has taken on the user's locale, but Reports write their numbers in C's.
    std::setlocale(LC_NUMERIC, "C");
    QApplication::setOrganizationName("fuselens");
    QApplication::setApplicationName("fuselens");
    QApplication::setApplicationVersion(qt(fuselensVersion()));
    try {
        return run(isPlatformChosen || QApplication::platformName() != "offscreen");
    } catch (const std::exception& failure) {
        std::cerr << "fuselens: " << failure.what() << '\n';
        const auto* error = dynamic_cast<const Error*>(&failure);
        return static_cast<int>(error ? error->kind() : ErrorKind::Internal);
    }
}
