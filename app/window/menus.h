// The window's commands: its menus, their shortcuts, and the buttons of the header.
#pragma once

class QToolBar;
class QWidget;

namespace fuselens {

class MainWindow;

void addMenus(MainWindow& window, QToolBar& strip);
/// Makes the button that switches between open files. It is hidden while only one is open.
QWidget* makeOpenFilesButton(MainWindow& window);

} // namespace fuselens
