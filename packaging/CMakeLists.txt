# What an installation has beside its programs, and how it is packed. Its parts are three components: `core`, `window`,
# and `libraries`, which stands in for the system's packages in a tree that is to be moved to another machine.

function(fuselens_bundle library package)
    file(REAL_PATH ${library} file)
    string(REGEX MATCH "lib[^/]+\\.so\\.[0-9a-z]+" soname ${file})
    if(NOT soname)
        return()
    endif()
    install(FILES ${file} DESTINATION ${FUSELENS_BUNDLE_DIR} RENAME ${soname} COMPONENT libraries)
    install(FILES /usr/share/doc/${package}/copyright DESTINATION ${FUSELENS_BUNDLE_DIR} RENAME ${soname}.copyright
            COMPONENT libraries OPTIONAL)
endfunction()

find_package(SQLite3 REQUIRED)
get_target_property(fmt_library fmt::fmt LOCATION)
fuselens_bundle(${fmt_library} libfmt-dev)
fuselens_bundle(${SECCOMP_LIBRARY} libseccomp-dev)
fuselens_bundle(${SQLite3_LIBRARY} libsqlite3-dev)
fuselens_bundle(${UTF8PROC_LIBRARY} libutf8proc-dev)
fuselens_bundle(${B64_LIBRARY} libb64-dev)
fuselens_bundle(${PUGIXML_LIBRARY} libpugixml-dev)

if(SKBUILD)
    return()
endif()

install(CODE "execute_process(COMMAND \"$<TARGET_FILE:Python3::Interpreter>\" -X utf8 \"${CMAKE_CURRENT_SOURCE_DIR}/manual.py\"
              \"$<TARGET_FILE:fuselens>\" \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\" COMMAND_ERROR_IS_FATAL ANY)")
install(DIRECTORY examples DESTINATION ${FUSELENS_SHARE_DIR})
install(FILES ../README.md ../CHANGELOG.md ../CONTRIBUTING.md DESTINATION share/doc/fuselens)
install(FILES ../LICENSE DESTINATION share/doc/fuselens RENAME copyright)
install(DIRECTORY ../docs DESTINATION share/doc/fuselens PATTERN *.sh EXCLUDE)
if(FUSELENS_WINDOW)
    install(FILES fuselens.desktop DESTINATION share/applications COMPONENT window)
    install(FILES ../resources/icons/fuselens.svg DESTINATION share/icons/hicolor/scalable/apps COMPONENT window)
endif()

set(CPACK_PACKAGE_NAME fuselens)
set(CPACK_PACKAGE_CONTACT "The Fuselens project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "inspector and profiler for GPU fusions")
set(CPACK_PACKAGE_DESCRIPTION "Shows how PyTorch code or an nvFuser repro is cut into kernels and why,
checks the results, and times them beside nvFuser and Inductor.
Inspecting needs no GPU.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_SOURCE_DIR}/build/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/Formats.cmake)
set(CPACK_FUSELENS_PROCESSOR ${CMAKE_SYSTEM_PROCESSOR})
include(CPack)
