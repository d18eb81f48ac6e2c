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
include_directories(${PROJECT_SOURCE_DIR})

set(FUSELENS_BIN_DIR bin)
set(FUSELENS_LIBEXEC_DIR libexec/fuselens)
set(FUSELENS_PYTHON_DIR lib/fuselens/python)
set(FUSELENS_SHARE_DIR share/fuselens)
set(FUSELENS_BUNDLE_DIR lib/fuselens/libraries)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    # Paths relative to the checkout let every clone share one cache.
    set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
        CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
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

# fuselens_library(NAME FOLDERS folder... LINKS library...): the static library fuselens_NAME, from those folders.
function(fuselens_library name)
    cmake_parse_arguments(ARG "" "" "FOLDERS;LINKS" ${ARGN})
    list(TRANSFORM ARG_FOLDERS APPEND "/*.cpp")
    file(GLOB sources CONFIGURE_DEPENDS ${ARG_FOLDERS})
    add_library(fuselens_${name} STATIC ${sources})
    target_link_libraries(fuselens_${name} PUBLIC ${ARG_LINKS})
endfunction()

# fuselens_test(FOLDER LINKS library...): the GoogleTest program test_FOLDER, from that folder of tests/.
function(fuselens_test folder)
    cmake_parse_arguments(ARG "" "" "LINKS" ${ARGN})
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    add_executable(test_${folder} ${sources})
    # Tests spend their time in the code under test, and compile three times faster unoptimised.
    target_compile_options(test_${folder} PRIVATE -O0)
    target_link_libraries(test_${folder} PRIVATE ${ARG_LINKS} GTest::gmock GTest::gtest_main)
    set_target_properties(test_${folder} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    gtest_discover_tests(test_${folder} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()
