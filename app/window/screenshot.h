// Takes the window's picture once it has loaded, for --screenshot.
#pragma once

#include <QStringList>

namespace fuselens {

class MainWindow;

/// Waits for the window to settle, poses it as each of `poses` says in turn, and saves it. The help of --show lists the
/// poses. Throws Error(BadInput) for a pose that names nothing, and for a file that cannot be written.
void saveScreenshot(MainWindow& window, const QStringList& poses, const QString& path);

} // namespace fuselens
