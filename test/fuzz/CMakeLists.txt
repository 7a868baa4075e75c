# cmake -B build-fuzz -DCMAKE_CXX_COMPILER=clang++-19 -DTILEROLL_FUZZ=ON
# Each fuzzer is built from only the folders of lib/source that it needs. seeds/ holds valid files to start from.
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)

set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
add_compile_options(-g -O1 ${sanitizers})
add_link_options(${sanitizers})
include_directories(${PROJECT_SOURCE_DIR}/lib/include ${PROJECT_SOURCE_DIR}/lib/source)
link_libraries(fmt::fmt nlohmann_json::nlohmann_json yaml-cpp)

function(add_fuzzed_library name)
    list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/lib/source/)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
    add_library(${name} STATIC ${sources})
endfunction()
add_fuzzed_library(fuzzed_data io/*.cpp support/data_type.cpp)
add_fuzzed_library(fuzzed_description support/*.cpp expression/*.cpp program/*.cpp sections/*.cpp gradients/*.cpp
                   description/*.cpp)

file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cpp)
foreach(source IN LISTS fuzzers)
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE $<IF:$<STREQUAL:${name},description_fuzzer>,fuzzed_description,fuzzed_data>)
endforeach()
