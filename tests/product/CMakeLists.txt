foreach(name confinement sharing limits doctor remote packages manual export standalone experiments sources compilers
        pytorch findings overview upgrade)
    add_test(NAME product.${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
    set_tests_properties(product.${name} PROPERTIES SKIP_RETURN_CODE 77
        ENVIRONMENT "FUSELENS_PREFIX=${PROJECT_BINARY_DIR};FUSELENS_TEST_PYTHON=${FUSELENS_TEST_PYTHON}")
endforeach()

# These take longest, so they start first and the short tests fill the other cores meanwhile.
set_tests_properties(product.packages PROPERTIES COST 100 LABELS "slow;packaging")
set_tests_properties(product.manual PROPERTIES COST 90 LABELS "slow;manual;ssh")
set_tests_properties(product.remote PROPERTIES COST 80 LABELS "slow;ssh")
set_tests_properties(product.standalone product.limits PROPERTIES COST 70 LABELS slow)
