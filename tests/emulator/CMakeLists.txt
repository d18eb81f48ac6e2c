# The process that runs kernels. It exports its intrinsics and the sanitizers to the libraries that it loads.
file(GLOB host_sources CONFIGURE_DEPENDS host/*.cpp)
add_executable(emulator_host ${host_sources})
target_compile_options(emulator_host PRIVATE -O2 -fvisibility=default -fcf-protection=none)
target_link_options(emulator_host PRIVATE -fsanitize=address,undefined)
target_link_libraries(emulator_host PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(emulator_host PROPERTIES ENABLE_EXPORTS ON)

# Compiled kernels are kept beside the set-up's downloads, where every checkout and every preset finds them.
set(user_cache $ENV{XDG_CACHE_HOME})
if(NOT user_cache)
    set(user_cache $ENV{HOME}/.cache)
endif()
fuselens_library(emulator FOLDERS . LINKS fuselens_runtime GTest::gtest)
add_dependencies(fuselens_emulator emulator_host)
target_compile_definitions(fuselens_emulator PRIVATE
    FUSELENS_EMULATOR_HOST="$<TARGET_FILE:emulator_host>"
    FUSELENS_EMULATOR_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}"
    FUSELENS_EMULATOR_CACHE="${user_cache}/fuselens-build/emulator"
    FUSELENS_HOST_COMPILER="${CMAKE_CXX_COMPILER}")
# Otherwise a test that links the library would not wait for the host to be built.
set_target_properties(fuselens_emulator PROPERTIES OPTIMIZE_DEPENDENCIES OFF)
