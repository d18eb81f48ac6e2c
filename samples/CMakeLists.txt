# The window's welcome page lists these, from the build tree as from an installed one.
set(share ${PROJECT_BINARY_DIR}/${FUSELENS_SHARE_DIR})
file(MAKE_DIRECTORY ${share})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${share}/samples SYMBOLIC)
install(DIRECTORY ./ DESTINATION ${FUSELENS_SHARE_DIR}/samples PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)
