if(NOT CMAKE_BUILD_TYPE STREQUAL Release OR TILEROLL_SANITIZE)
    # Every test runs the reference interpreter, whose inner loops are slow unoptimised.
    file(GLOB reference_sources lib/source/reference/*.cpp)
    set_source_files_properties(${reference_sources} DIRECTORY lib PROPERTIES COMPILE_OPTIONS -O2
                                SKIP_PRECOMPILE_HEADERS ON)
endif()
if(NOT CMAKE_BUILD_TYPE STREQUAL Release)
    return()
endif()

# Most of a file's compile time would go to the standard library's headers, so a release build compiles those once.
set(common_headers <algorithm> <array> <filesystem> <fstream> <functional> <map> <memory> <optional> <set> <span>
                   <string> <unordered_map> <unordered_set> <variant> <vector> <fmt/format.h> <fmt/ranges.h>)
target_precompile_headers(tileroll_lib PRIVATE ${common_headers})
if(TARGET tileroll)
    target_precompile_headers(tileroll PRIVATE ${common_headers})
endif()

# Files of one folder instantiate much the same templates, so each folder is compiled as one unit, three times as fast.
# Tools that read compile_commands.json need a command for each file.
foreach(target tileroll_lib tileroll tileroll_python)
    if(NOT TARGET ${target} OR CMAKE_EXPORT_COMPILE_COMMANDS)
        continue()
    endif()
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    get_target_property(sources ${target} SOURCES)
    foreach(source IN LISTS sources)
        cmake_path(GET source PARENT_PATH folder)
        cmake_path(GET folder FILENAME group)
        if(NOT source MATCHES "/(digraph|main).cpp$")
            set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group})
        endif()
    endforeach()
endforeach()

# The test programs share one precompiled header, with Catch2 in it.
if(TILEROLL_BUILD_TESTS)
    file(CONFIGURE OUTPUT empty.cpp CONTENT "")
    add_library(test_headers OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
    target_link_libraries(test_headers PRIVATE test_support)
    target_precompile_headers(test_headers PRIVATE ${common_headers} <catch2/catch.hpp>)
    set_target_properties(test_headers PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    get_directory_property(tests DIRECTORY test TESTS)
    foreach(test IN LISTS tests)
        if(TARGET test_${test})
            set_target_properties(test_${test} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
            target_precompile_headers(test_${test} REUSE_FROM test_headers)
        endif()
    endforeach()
endif()
