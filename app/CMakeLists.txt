# Only the window uses Qt. Each library may use those above it.

fuselens_library(system LINKS fuselens_platform)
target_compile_definitions(fuselens_system PRIVATE
    FUSELENS_VERSION="${PROJECT_VERSION}"
    FUSELENS_BIN_DIR="${FUSELENS_BIN_DIR}"
    FUSELENS_LIBEXEC_DIR="${FUSELENS_LIBEXEC_DIR}"
    FUSELENS_PYTHON_DIR="${FUSELENS_PYTHON_DIR}"
    FUSELENS_SHARE_DIR="${FUSELENS_SHARE_DIR}")

fuselens_library(job LINKS fuselens_confinement fuselens_system fuselens_report Threads::Threads)

# Static, so that the command line runs on a host that has only SQLite itself.
find_package(SQLite3 REQUIRED)
find_library(SQLITECPP_LIBRARY NAMES libSQLiteCpp.a SQLiteCpp REQUIRED)
fuselens_library(store
    LINKS fuselens_system fuselens_report fuselens_resources ${SQLITECPP_LIBRARY} SQLite::SQLite3)

fuselens_library(diff LINKS fuselens_report)

find_library(PUGIXML_LIBRARY pugixml REQUIRED)
fuselens_library(text LINKS fuselens_system fuselens_report ${PUGIXML_LIBRARY})

# What-if, sweeps, minimising and exports, for the command line and the window alike.
fuselens_library(experiments FOLDERS experiments export
    LINKS fuselens_job fuselens_diff fuselens_text fuselens_export fuselens_layout)

# The command line.
fuselens_library(batch LINKS fuselens_job fuselens_store fuselens_diff fuselens_text)
fuselens_library(terminal LINKS fuselens_batch)

# Parsing takes no time worth optimising, and CLI11 takes a minute to optimise. So this has no precompiled header either.
find_package(CLI11 REQUIRED)
file(GLOB grammar_sources CONFIGURE_DEPENDS cli/grammar/*.cpp)
add_library(fuselens_grammar STATIC ${grammar_sources})
target_link_libraries(fuselens_grammar PUBLIC fuselens_terminal fuselens_experiments PRIVATE CLI11::CLI11)
target_compile_options(fuselens_grammar PRIVATE -O0)
set_target_properties(fuselens_grammar PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(fuselens ${cli_sources})
target_link_libraries(fuselens PRIVATE fuselens_grammar)
fuselens_compile_as_one(fuselens standard)
set_target_properties(fuselens PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${FUSELENS_BIN_DIR})
fuselens_finds_bundle(fuselens ${FUSELENS_BIN_DIR})
install(TARGETS fuselens DESTINATION ${FUSELENS_BIN_DIR})

# The window.
if(FUSELENS_WINDOW)
    add_subdirectory(window)
endif()
