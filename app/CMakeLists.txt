# Only the window uses Qt. Each library may use those above it.

fuselens_library(system FOLDERS system LINKS fuselens_ir)
target_compile_definitions(fuselens_system PRIVATE
    FUSELENS_VERSION="${PROJECT_VERSION}"
    FUSELENS_BIN_DIR="${FUSELENS_BIN_DIR}"
    FUSELENS_LIBEXEC_DIR="${FUSELENS_LIBEXEC_DIR}"
    FUSELENS_PYTHON_DIR="${FUSELENS_PYTHON_DIR}"
    FUSELENS_SHARE_DIR="${FUSELENS_SHARE_DIR}")

fuselens_library(job FOLDERS job LINKS fuselens_system fuselens_report Threads::Threads)

# Static, so that the command line runs on a host that has only SQLite itself.
find_package(SQLite3 REQUIRED)
find_library(SQLITECPP_LIBRARY NAMES libSQLiteCpp.a SQLiteCpp REQUIRED)
fuselens_library(store FOLDERS store
    LINKS fuselens_system fuselens_report fuselens_resources ${SQLITECPP_LIBRARY} SQLite::SQLite3)

fuselens_library(diff FOLDERS diff LINKS fuselens_report)

# The command line.

# The window.
if(FUSELENS_WINDOW)
    add_subdirectory(window)
endif()
