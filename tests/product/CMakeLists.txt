foreach(name confinement limits doctor remote packages manual export standalone experiments sources)
    add_test(NAME product.${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
    set_tests_properties(product.${name} PROPERTIES SKIP_RETURN_CODE 77
        ENVIRONMENT "FUSELENS_PREFIX=${PROJECT_BINARY_DIR};FUSELENS_TEST_PYTHON=${FUSELENS_TEST_PYTHON}")
endforeach()
