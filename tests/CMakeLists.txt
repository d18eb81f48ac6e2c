find_package(GTest REQUIRED)
include(GoogleTest)
# Tests spend their time in the code under test, and compile three times faster unoptimised.
fuselens_precompile(tests HEADERS <gmock/gmock.h> OPTIONS -O0 LINKS GTest::gmock)

fuselens_test(ir LINKS fuselens_ir)

# Reports, the store and the command line.
fuselens_test(report LINKS fuselens_report)
fuselens_test(text LINKS fuselens_text)
fuselens_test(diff LINKS fuselens_diff)
fuselens_test(batch LINKS fuselens_batch)
fuselens_test(store LINKS fuselens_store fuselens_runtime)
target_compile_definitions(test_store PRIVATE VERSION_1_DATABASE="${CMAKE_CURRENT_SOURCE_DIR}/store/data/version_1.db")
foreach(folder job cli)
    fuselens_test(${folder} LINKS fuselens_job fuselens_runtime)
    target_compile_definitions(test_${folder} PRIVATE SYSTEM_PYTHON="$<TARGET_FILE:Python3::Interpreter>"
                               FAKE_HOST="${CMAKE_CURRENT_SOURCE_DIR}/job/fake_host.py")
endforeach()
target_compile_definitions(test_cli PRIVATE FUSELENS_PROGRAM="$<TARGET_FILE:fuselens>"
                           TEST_PYTHON="${FUSELENS_TEST_PYTHON}")
add_dependencies(test_cli fuselens fuselens-python)

# Binding.
fuselens_library(script PRECOMPILED tests LINKS fuselens_bind)
fuselens_test(bind LINKS fuselens_script)
target_compile_definitions(test_bind PRIVATE FUSELENS_SUPPORT_PAGE="${PROJECT_SOURCE_DIR}/docs/script-support.md")
add_test(NAME bind.pytorch COMMAND ${FUSELENS_TEST_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/bind/pytorch/ops_test.py)
add_test(NAME bind.pytorch--gpu COMMAND ${FUSELENS_TEST_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/bind/pytorch/ops_test.py --gpu)
set_tests_properties(bind.pytorch bind.pytorch--gpu PROPERTIES SKIP_RETURN_CODE 77
                     ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/${FUSELENS_PYTHON_DIR})
fuselens_test(fusions LINKS fuselens_script fuselens_compiler fuselens_reference fuselens_emulator)

fuselens_test(fuzz LINKS fuselens_script fuselens_compiler fuselens_export fuselens_reference fuselens_terminal)
target_compile_definitions(test_fuzz PRIVATE
                           RECORDED_REPORT="${PROJECT_SOURCE_DIR}/samples/recorded/recorded_on_h100.json")

# The compiler.
fuselens_test(compiler LINKS fuselens_script fuselens_tuning fuselens_test_support)
target_sources(test_compiler PRIVATE benchmarks/graphs.cpp benchmarks/heap_meter.cpp)

# The runtime and the emulator.
add_subdirectory(emulator)
fuselens_test(runtime LINKS fuselens_emulator fuselens_tuning)
target_sources(test_runtime PRIVATE benchmarks/heap_meter.cpp)
fuselens_test(profiler LINKS fuselens_emulator fuselens_profiler)
fuselens_test(templates LINKS fuselens_emulator fuselens_codegen)
fuselens_test(runner LINKS fuselens_emulator fuselens_runner fuselens_script)

# The reference.
fuselens_library(test_support FOLDERS support PRECOMPILED tests LINKS fuselens_emulator fuselens_reference)
fuselens_test(reference LINKS fuselens_test_support fuselens_compiler)

# Exports, what-if, sweeps and minimising.
add_subdirectory(export)
fuselens_test(experiments LINKS fuselens_experiments fuselens_runner fuselens_script fuselens_test_support)
target_compile_definitions(test_experiments PRIVATE FUSELENS_PREFIX="${PROJECT_BINARY_DIR}")
add_dependencies(test_experiments fuselens-python)

# The importers.
add_subdirectory(importers)

# Confinement, remote use, packages and the manual, all through the finished programs.
add_subdirectory(product)

add_subdirectory(benchmarks)

# The program behind snapshot/snapshot.py.
add_executable(write_plans snapshot/write_plans.cpp)
target_link_libraries(write_plans PRIVATE fuselens_runner fuselens_test_support)
fuselens_compile_as_one(write_plans tests)
set_target_properties(write_plans PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# The window.
if(FUSELENS_WINDOW)
    fuselens_test(layout LINKS fuselens_layout)
    target_compile_definitions(test_layout PRIVATE LAYOUT_PROGRAM="$<TARGET_FILE:fuselens-layout>")
    add_dependencies(test_layout fuselens-layout)
    add_subdirectory(window)
endif()
