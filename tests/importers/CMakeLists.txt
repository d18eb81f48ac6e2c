# importer_test(NAME PYTHON [ARGS...]): the unittest module test_NAME.py, run by that interpreter on the build tree.
function(importer_test name python)
    string(JOIN "" test importers. ${name} ${ARGN})
    add_test(NAME ${test} COMMAND ${python} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py ${ARGN})
    set_tests_properties(${test} PROPERTIES ENVIRONMENT FUSELENS_PREFIX=${PROJECT_BINARY_DIR} SKIP_RETURN_CODE 77)
endfunction()

foreach(name source front_end reader guessed_inputs)
    importer_test(${name} Python3::Interpreter)
endforeach()
importer_test(stand_in ${FUSELENS_TEST_PYTHON})
