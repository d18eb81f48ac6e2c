# The layout library needs neither Qt nor Graphviz, and exports use it too, so it is built even without the window.
fuselens_library(layout FOLDERS layout LINKS fuselens_ir)

if(NOT FUSELENS_WINDOW)
    return()
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(Graphviz REQUIRED IMPORTED_TARGET libgvc libcgraph)
find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets Svg GLOBAL)

add_executable(fuselens-layout layout/program/graphviz.cpp layout/program/main.cpp)
target_link_libraries(fuselens-layout PRIVATE fuselens_layout PkgConfig::Graphviz)
set_target_properties(fuselens-layout PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${FUSELENS_LIBEXEC_DIR})
install(TARGETS fuselens-layout DESTINATION ${FUSELENS_LIBEXEC_DIR})

# One precompiled header serves every target that uses Qt, so they must all be compiled with the same flags.
function(fuselens_qt_flags target)
    target_link_libraries(${target} PUBLIC Qt6::Widgets Qt6::Svg fmt::fmt)
    target_compile_definitions(${target} PRIVATE QT_NO_KEYWORDS)
    target_compile_options(${target} PRIVATE -fPIC $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
endfunction()

function(fuselens_uses_qt target)
    fuselens_qt_flags(${target})
    target_precompile_headers(${target} REUSE_FROM fuselens_views)
endfunction()

fuselens_library(views FOLDERS model style widgets graph code timing panels LINKS fuselens_layout fuselens_report)
fuselens_qt_flags(fuselens_views)
set_target_properties(fuselens_views PROPERTIES AUTOMOC ON)
target_precompile_headers(fuselens_views PRIVATE
    <QAbstractTableModel> <QAction> <QApplication> <QBoxLayout> <QComboBox> <QDateTime> <QDir> <QHeaderView> <QLabel>
    <QLineEdit> <QMainWindow> <QMenu> <QMouseEvent> <QPainter> <QPainterPath> <QPlainTextEdit> <QStackedWidget>
    <QStyledItemDelegate> <QTimer> <QToolButton> <QToolTip> <QTreeView> <complex> <set> <span> <variant>)
file(GLOB looks CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/resources/icons/* ${PROJECT_SOURCE_DIR}/resources/themes/*)
qt_add_resources(fuselens_views looks BASE ${PROJECT_SOURCE_DIR}/resources PREFIX / FILES ${looks})
