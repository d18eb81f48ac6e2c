# Benchmarks are built with the tests but run by hand, since a time is no pass or fail. The window's is built in
# tests/window.
add_executable(bench_schedules schedules.cpp)
target_link_libraries(bench_schedules PRIVATE fuselens_bind fuselens_tuning fuselens_test_support)
set_target_properties(bench_schedules PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# Host times, which need Google Benchmark.
find_package(benchmark QUIET)
if(NOT benchmark_FOUND)
    return()
endif()

add_executable(benchmark_host calls.cpp graphs.cpp heap_meter.cpp planning.cpp)
target_link_libraries(benchmark_host PRIVATE fuselens_tuning benchmark::benchmark_main)
set_target_properties(benchmark_host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
