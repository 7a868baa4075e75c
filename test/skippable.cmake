# Read by CTest. Catch2 2 cannot report a skip, so each test case that may skip is a test of its own.
function(add_skippable_tests folder program environment)
    if(NOT EXISTS ${program})
        return()
    endif()
    execute_process(COMMAND ${program} --list-test-names-only "[skippable]~[.]" OUTPUT_VARIABLE lines
                    COMMAND_ERROR_IS_FATAL ANY)
    # Not as a list, since a name may hold semicolons and brackets.
    while(lines MATCHES "^([^\n]+)\n(.*)")
        set(name "${CMAKE_MATCH_1}")
        set(lines "${CMAKE_MATCH_2}")
        string(REGEX REPLACE "[][,~\"\\]" "\\\\\\0" pattern "${name}")
        add_test("${folder}: ${name}" ${program} --warn NoTests "${pattern}")
        set_tests_properties("${folder}: ${name}" PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
    endwhile()
endfunction()
