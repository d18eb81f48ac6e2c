# The Python package `fuselens`, its extension module, and the host that embeds CPython.

# The host links libpython, so it uses the system's: a pyenv or conda interpreter on PATH may go away, or be static.
if(NOT DEFINED Python3_EXECUTABLE AND EXISTS /usr/bin/python3)
    set(Python3_EXECUTABLE /usr/bin/python3)
endif()
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter Development.Module GLOBAL)

set(package_dir ${PROJECT_BINARY_DIR}/${FUSELENS_PYTHON_DIR})

file(GLOB binding_sources CONFIGURE_DEPENDS binding/*.cpp binding/execution/*.cpp)
add_library(fuselens_native MODULE ${binding_sources})
target_compile_definitions(fuselens_native PRIVATE Py_LIMITED_API=0x030A0000 FUSELENS_VERSION="${PROJECT_VERSION}")
target_link_libraries(fuselens_native PRIVATE Python3::Module fuselens_confinement fuselens_runner)
fuselens_compile_as_one(fuselens_native standard)
# PyTorch brings its own copies of libraries that the engine also uses; only the module's entry point is shared.
target_link_options(fuselens_native PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(fuselens_native PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package_dir}/fuselens)

# A wheel's prefix is the package's own folder, and its host is the Python that it is installed in.
if(SKBUILD)
    fuselens_finds_bundle(fuselens_native .)
    install(TARGETS fuselens_native DESTINATION .)
    install(FILES python/host.py DESTINATION ${FUSELENS_PYTHON_DIR})
    return()
endif()

file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/python python/*.py python/*.pyi)
set(python_copies "")
foreach(name IN LISTS python_files)
    set(original ${CMAKE_CURRENT_SOURCE_DIR}/python/${name})
    add_custom_command(OUTPUT ${package_dir}/${name} DEPENDS ${original} COMMENT "Copying ${name}"
                       COMMAND ${CMAKE_COMMAND} -E copy ${original} ${package_dir}/${name})
    list(APPEND python_copies ${package_dir}/${name})
endforeach()

# The embedded host has no site packages, so the library that decodes scripts goes beside the package, with its licence.
set(decoder ${PROJECT_SOURCE_DIR}/.deps/decoder)
execute_process(COMMAND ${PROJECT_SOURCE_DIR}/packaging/setup.sh decoder COMMAND_ERROR_IS_FATAL ANY)
file(GLOB decoder_files ${decoder}/charset_normalizer/*.py ${decoder}/charset_normalizer-*.dist-info/licenses/LICENSE)
file(COPY ${decoder_files} DESTINATION ${package_dir}/charset_normalizer)
install(FILES ${decoder_files} DESTINATION ${FUSELENS_PYTHON_DIR}/charset_normalizer)

add_custom_target(fuselens_package ALL DEPENDS fuselens_native ${python_copies})

find_package(Python3 REQUIRED COMPONENTS Interpreter Development.Embed GLOBAL)
execute_process(COMMAND ${Python3_EXECUTABLE} -c "import sys; print(sys.base_prefix, end='')"
                OUTPUT_VARIABLE python_home COMMAND_ERROR_IS_FATAL ANY)
add_executable(fuselens-python host/main.cpp)
target_compile_definitions(fuselens-python PRIVATE FUSELENS_PYTHON_HOME="${python_home}")
target_link_libraries(fuselens-python PRIVATE Python3::Python)
set_target_properties(fuselens-python PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${FUSELENS_LIBEXEC_DIR})
add_dependencies(fuselens-python fuselens_package)

install(TARGETS fuselens-python DESTINATION ${FUSELENS_LIBEXEC_DIR})
fuselens_finds_bundle(fuselens_native ${FUSELENS_PYTHON_DIR}/fuselens)
install(TARGETS fuselens_native DESTINATION ${FUSELENS_PYTHON_DIR}/fuselens)
install(DIRECTORY python/ DESTINATION ${FUSELENS_PYTHON_DIR} PATTERN __main__.py EXCLUDE PATTERN __pycache__ EXCLUDE
        PATTERN .*_cache EXCLUDE)
# Users cannot write bytecode into a system-wide install, and would compile the package for every script.
install(CODE "execute_process(COMMAND \"${Python3_EXECUTABLE}\" -m compileall -q --invalidation-mode checked-hash
              -s \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\"
              \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${FUSELENS_PYTHON_DIR}\")")
