find_package(Qt6 REQUIRED COMPONENTS Test GLOBAL)

add_library(fuselens_made_reports STATIC made_reports.cpp)
target_link_libraries(fuselens_made_reports PUBLIC fuselens_report)

add_executable(pretend_host pretend_host.cpp)
target_link_libraries(pretend_host PRIVATE fuselens_made_reports fuselens_system)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(test_window ${sources} window_driver.cpp)
target_link_libraries(test_window PRIVATE fuselens_window fuselens_made_reports Qt6::Test GTest::gmock)
target_compile_definitions(test_window PRIVATE PRETEND_HOST="$<TARGET_FILE:pretend_host>")
set_target_properties(test_window PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
fuselens_compile_as_one(test_window qt)
add_dependencies(test_window pretend_host fuselens-gui fuselens-python)
gtest_discover_tests(test_window DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)

find_package(benchmark REQUIRED)
add_executable(benchmark_window ../benchmarks/window/window_benchmark.cpp)
target_link_libraries(benchmark_window PRIVATE fuselens_window fuselens_made_reports benchmark::benchmark)
set_target_properties(benchmark_window PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
fuselens_compile_as_one(benchmark_window qt)
add_dependencies(benchmark_window fuselens-layout)
