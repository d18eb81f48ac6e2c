// The window's commands: its menus, their shortcuts, and the buttons at the end of the summary strip.
#pragma once

class QToolBar;

namespace fuselens {

class MainWindow;

void addMenus(MainWindow& window, QToolBar& strip);

} // namespace fuselens
