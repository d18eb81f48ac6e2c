cmake_minimum_required(VERSION 3.25)
project(Fuselens VERSION 0.1.0 LANGUAGES C CXX)

option(FUSELENS_WINDOW "Build the Qt window and the Graphviz layout program" ON)
option(FUSELENS_TESTS "Build the tests" ON)
set(FUSELENS_TEST_PYTHON ${PROJECT_SOURCE_DIR}/.deps/torch/bin/python CACHE FILEPATH "A Python with PyTorch, for tests")

include(cmake/Targets.cmake)
include(cmake/Cuda.cmake)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(resources)
add_subdirectory(engine)
add_subdirectory(importers)
add_subdirectory(views)
add_subdirectory(app)
add_subdirectory(samples)
install(DIRECTORY packaging/examples DESTINATION ${FUSELENS_SHARE_DIR})

# All that is installed, without the tests.
add_custom_target(programs)
add_dependencies(programs fuselens fuselens-python)
if(FUSELENS_WINDOW)
    add_dependencies(programs fuselens-gui)
endif()

if(FUSELENS_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
