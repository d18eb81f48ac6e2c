# The layout library needs neither Qt nor Graphviz, and exports use it too, so it is built even without the window.
fuselens_library(layout LINKS fuselens_report)

if(NOT FUSELENS_WINDOW)
    return()
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(Graphviz REQUIRED IMPORTED_TARGET libgvc libcgraph)
find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets Svg GLOBAL)

add_executable(fuselens-layout layout/program/graphviz.cpp layout/program/main.cpp)
target_link_libraries(fuselens-layout PRIVATE fuselens_layout PkgConfig::Graphviz)
fuselens_compile_as_one(fuselens-layout standard)
set_target_properties(fuselens-layout PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${FUSELENS_LIBEXEC_DIR})
install(TARGETS fuselens-layout DESTINATION ${FUSELENS_LIBEXEC_DIR})

fuselens_precompile(qt OPTIONS -DQT_NO_KEYWORDS LINKS Qt6::Widgets Qt6::Svg HEADERS
    <QAbstractTableModel> <QAction> <QApplication> <QBoxLayout> <QComboBox> <QDateTime> <QDir> <QHeaderView> <QLabel>
    <QLineEdit> <QMainWindow> <QMenu> <QMouseEvent> <QPainter> <QPainterPath> <QPlainTextEdit> <QStackedWidget>
    <QStyledItemDelegate> <QTimer> <QToolButton> <QToolTip> <QTreeView>)

fuselens_library(views FOLDERS model style widgets graph code timing panels overview PRECOMPILED qt
    LINKS fuselens_layout fuselens_report Qt6::Widgets Qt6::Svg)
set_target_properties(fuselens_views PROPERTIES AUTOMOC ON)
file(GLOB looks CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/resources/icons/* ${PROJECT_SOURCE_DIR}/resources/themes/*)
qt_add_resources(fuselens_views looks BASE ${PROJECT_SOURCE_DIR}/resources PREFIX / FILES ${looks})
