// The user's choices: where they are kept, and the dialog that changes them.
#pragma once

#include "app/job/script_access.h"
#include "views/style/theme.h"

#include <QStringList>

#include <optional>

class QWidget;

namespace fuselens {

struct Settings {
    QString python; ///< If this is empty, the active environment's Python is used.
    QString arch;   ///< If this is empty, kernels are planned for the GPU at hand.
    QString remote; ///< USER@HOST, to run on another machine's GPU.
    bool againstEager = true;
    bool againstCompile = false;
    bool againstNvfuser = false;
    double timeoutSeconds = 120;
    bool reloadOnChange = true;
    Appearance appearance = Appearance::System;
    // Set on the command line only, and never kept.
    bool useCache = true;
    QStringList shapes;
    ScriptAccess access;
    /// The dialog changes this too, but only for the session.
    bool keepValues = false;
};

Settings loadSettings();
/// Keeps what differs from `before`, so that what the command line chose for this session alone is not kept.
void saveSettings(const Settings& settings, const Settings& before);

/// Returns nothing if the user cancels.
std::optional<Settings> editSettings(const Settings& settings, QWidget* parent);

} // namespace fuselens
