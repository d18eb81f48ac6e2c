# Compiler settings, the tree's layout, and the functions that declare targets.
# The build tree has the install tree's layout, so programs find each other by relative path in both.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare)
# GCC 12 reports overlaps that cannot happen inside std::string.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
# GCC takes the source files that a unity build includes for headers, and warns about their private types.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
include_directories(${PROJECT_SOURCE_DIR})

set(FUSELENS_BIN_DIR bin)
set(FUSELENS_LIBEXEC_DIR libexec/fuselens)
set(FUSELENS_PYTHON_DIR lib/fuselens/python)
set(FUSELENS_SHARE_DIR share/fuselens)
set(FUSELENS_BUNDLE_DIR lib/fuselens/libraries)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    # Paths relative to the checkout let every clone share one cache. The locale must not count either: where none is
    # set, Python sets one for its children, so the build that pip starts would find nothing of the default build.
    set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
        CCACHE_SLOPPINESS=locale,pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD)
    add_link_options(-fuse-ld=mold)
endif()

# fuselens_finds_bundle(TARGET FOLDER): once installed in that folder, the target prefers the tree's own libraries.
function(fuselens_finds_bundle target folder)
    file(RELATIVE_PATH way /prefix/${folder} /prefix/${FUSELENS_BUNDLE_DIR})
    set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN/${way} BUILD_WITH_INSTALL_RPATH ON
                          INSTALL_RPATH_USE_LINK_PATH ON)
    # A RUNPATH would hide the RPATH by which conda's Python gives its modules the libstdc++ that its PyTorch needs.
    target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endfunction()

# Most of a small file's compile time goes into parsing system headers and instantiating their templates. So those headers
# are precompiled, and a target's files are compiled as one. Its private names must therefore differ from file to file.
#
# fuselens_precompile(NAME HEADERS header... OPTIONS option...): a precompiled header that many targets can use. GCC accepts it
# only under the options that it was made with, so the library precompiled_NAME hands them on.
function(fuselens_precompile name)
    cmake_parse_arguments(ARG "" "" "HEADERS;OPTIONS;LINKS" ${ARGN})
    add_library(options_${name} INTERFACE)
    target_compile_options(options_${name} INTERFACE -fPIC $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess> ${ARG_OPTIONS})
    target_link_libraries(options_${name} INTERFACE fmt::fmt ${ARG_LINKS})
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
    add_library(precompiled_${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cpp)
    target_link_libraries(precompiled_${name} PRIVATE options_${name})
    target_precompile_headers(precompiled_${name} PRIVATE
        <algorithm> <array> <cmath> <complex> <filesystem> <fmt/format.h> <functional> <map> <memory> <numeric> <optional>
        <set> <span> <string> <unordered_map> <variant> <vector> ${ARG_HEADERS})
endfunction()

# fuselens_compile_as_one(TARGET PRECOMPILED): the target's sources become one translation unit, on that precompiled header.
function(fuselens_compile_as_one target precompiled)
    target_link_libraries(${target} PRIVATE options_${precompiled})
    target_precompile_headers(${target} REUSE_FROM precompiled_${precompiled})
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# fuselens_compile_apart(FILE option...): a file of this folder that needs options of its own.
function(fuselens_compile_apart file)
    set_source_files_properties(${file} PROPERTIES COMPILE_OPTIONS "${ARGN}" SKIP_PRECOMPILE_HEADERS ON)
endfunction()

# fuselens_library(NAME [FOLDERS folder...] [PRECOMPILED name] LINKS library...): the static library fuselens_NAME, from
# the folder NAME or from those given.
function(fuselens_library name)
    cmake_parse_arguments(ARG "" PRECOMPILED "FOLDERS;LINKS" ${ARGN})
    if(NOT ARG_FOLDERS)
        set(ARG_FOLDERS ${name})
    endif()
    if(NOT ARG_PRECOMPILED)
        set(ARG_PRECOMPILED standard)
    endif()
    list(TRANSFORM ARG_FOLDERS APPEND "/*.cpp")
    file(GLOB sources CONFIGURE_DEPENDS ${ARG_FOLDERS})
    add_library(fuselens_${name} STATIC ${sources})
    target_link_libraries(fuselens_${name} PUBLIC fmt::fmt ${ARG_LINKS})
    fuselens_compile_as_one(fuselens_${name} ${ARG_PRECOMPILED})
endfunction()

# fuselens_test(FOLDER LINKS library...): the GoogleTest program test_FOLDER, from that folder of tests/.
function(fuselens_test folder)
    cmake_parse_arguments(ARG "" "" "LINKS" ${ARGN})
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    add_executable(test_${folder} ${sources})
    target_link_libraries(test_${folder} PRIVATE ${ARG_LINKS} GTest::gtest_main)
    fuselens_compile_as_one(test_${folder} tests)
    set_target_properties(test_${folder} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    gtest_discover_tests(test_${folder} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()
