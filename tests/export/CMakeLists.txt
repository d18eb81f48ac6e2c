# An export's fixed files are built by its own CMakeLists.txt. This target is there for the linter and for editors.
file(GLOB standalone_sources ${PROJECT_SOURCE_DIR}/resources/standalone/*.cpp)
add_library(standalone_files OBJECT EXCLUDE_FROM_ALL ${standalone_sources})
target_include_directories(standalone_files PRIVATE ${PROJECT_SOURCE_DIR}/resources/reference)
target_link_libraries(standalone_files PRIVATE fuselens_cuda_headers)

add_library(pretend_driver SHARED pretend_driver/driver.cpp)
target_link_libraries(pretend_driver PRIVATE fuselens_emulator fuselens_reference)
set_target_properties(pretend_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/pretend_driver)
