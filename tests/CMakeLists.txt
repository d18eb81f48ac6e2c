find_package(GTest REQUIRED)
include(GoogleTest)

fuselens_test(ir LINKS fuselens_ir)

# Reports, the store and the command line.
fuselens_test(report LINKS fuselens_report)

# Binding.
fuselens_library(script FOLDERS script LINKS fuselens_bind)
fuselens_test(bind LINKS fuselens_script)

# The compiler.
fuselens_test(compiler LINKS fuselens_compiler fuselens_test_support)

# The runtime and the emulator.
add_subdirectory(emulator)
fuselens_test(runtime LINKS fuselens_emulator)
fuselens_test(profiler LINKS fuselens_emulator fuselens_profiler)
fuselens_test(templates LINKS fuselens_emulator fuselens_templates)
fuselens_test(runner LINKS fuselens_emulator fuselens_runner)
add_subdirectory(benchmarks)

# The reference.
fuselens_library(test_support FOLDERS support LINKS fuselens_emulator fuselens_reference)

# The importers.
add_subdirectory(importers)

# The window.
if(FUSELENS_WINDOW)
    fuselens_test(layout LINKS fuselens_layout)
    target_compile_definitions(test_layout PRIVATE LAYOUT_PROGRAM="$<TARGET_FILE:fuselens-layout>")
    add_dependencies(test_layout fuselens-layout)
    add_subdirectory(window)
endif()

add_executable(bench_schedules benchmarks/schedules.cpp)
target_link_libraries(bench_schedules PRIVATE fuselens_bind fuselens_compiler fuselens_profiler fuselens_test_support)
set_target_properties(bench_schedules PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
