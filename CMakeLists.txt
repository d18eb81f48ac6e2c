cmake_minimum_required(VERSION 3.25)
project(Fuselens VERSION 0.2.0 LANGUAGES C CXX)

option(FUSELENS_WINDOW "Build the Qt window and the Graphviz layout program" ON)
option(FUSELENS_TESTS "Build the tests" ON)
set(FUSELENS_TEST_PYTHON ${PROJECT_SOURCE_DIR}/.deps/torch/bin/python CACHE FILEPATH "A Python with PyTorch, for tests")

# pip may start a build on a machine with no toolkit. The headers can then be fetched with no privileges.
if(SKBUILD)
    execute_process(COMMAND env -u PYTHONPATH ${PROJECT_SOURCE_DIR}/packaging/setup.sh wheel COMMAND_ERROR_IS_FATAL ANY)
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME core)
include(cmake/Targets.cmake)
include(cmake/Cuda.cmake)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
fuselens_precompile(standard)

add_subdirectory(resources)
add_subdirectory(engine)
add_subdirectory(importers)
block()
    set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME window)
    add_subdirectory(views)
endblock()
add_subdirectory(app)
add_subdirectory(samples)
add_subdirectory(packaging)

if(SKBUILD)
    return()
endif()

# All that is installed, without the tests; and the same without the window.
add_custom_target(headless)
add_dependencies(headless fuselens fuselens-python)
add_custom_target(programs)
add_dependencies(programs headless)
if(FUSELENS_WINDOW)
    add_dependencies(programs fuselens-gui)
endif()

if(FUSELENS_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
