// The questions that the window asks before a script gets more rights. Each defaults to no.
#pragma once

#include "app/window/workspace.h"

class QWidget;

namespace fuselens {

/// From now on, `window` asks whenever the Workspace wants consent, and passes a yes back to it.
void connectScriptQuestions(Workspace& workspace, QWidget* window);

} // namespace fuselens
