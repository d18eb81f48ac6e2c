file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cuh *.sql *.css standalone/*)
# The reference's kernels take the element types from this header.
list(APPEND embedded ../engine/ir/dtype.h)
add_custom_command(
    OUTPUT resource.cpp
    COMMAND ${CMAKE_COMMAND} -DROOT=${CMAKE_CURRENT_SOURCE_DIR} "-DFILES=${embedded}" -DOUTPUT=resource.cpp
            -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    DEPENDS ${embedded} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    VERBATIM)
add_library(fuselens_resources STATIC ${CMAKE_CURRENT_BINARY_DIR}/resource.cpp)
