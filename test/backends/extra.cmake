# One library that answers to the names of both GPU runtimes.
add_library(gpu_stand_in MODULE backends/gpu_stand_in.cpp)
target_include_directories(gpu_stand_in PRIVATE . ${PROJECT_SOURCE_DIR}/lib/source)
add_dependencies(test_backends gpu_stand_in)
target_compile_definitions(test_backends PRIVATE GPU_STAND_IN="$<TARGET_FILE:gpu_stand_in>")
target_link_libraries(test_backends PRIVATE ${CMAKE_DL_LIBS})

# The vendors' headers, where they are installed, to check our own declarations against.
find_path(TILEROLL_CUDA_HEADERS nvrtc.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
find_path(TILEROLL_HIP_HEADERS hip/hiprtc.h HINTS $ENV{ROCM_PATH}/include /opt/rocm/include)
foreach(headers IN ITEMS ${TILEROLL_CUDA_HEADERS} ${TILEROLL_HIP_HEADERS})
    if(headers)
        target_include_directories(test_backends SYSTEM PRIVATE ${headers})
    endif()
endforeach()

# The conda environment on the PATH may have more versions. Its include folder would hide other libraries' headers.
find_program(python python3 NO_CACHE)
cmake_path(GET python PARENT_PATH programs)
cmake_path(GET programs PARENT_PATH environment)
find_file(TILEROLL_DLPACK_HEADER dlpack/dlpack.h HINTS ${environment}/include)
if(TILEROLL_DLPACK_HEADER)
    set_property(SOURCE backends/declarations_test.cpp PROPERTY COMPILE_DEFINITIONS
                 DLPACK_HEADER="${TILEROLL_DLPACK_HEADER}")
endif()
if(TARGET tileroll)
    add_dependencies(test_backends tileroll)
    set_property(SOURCE backends/vendor_libraries_test.cpp PROPERTY COMPILE_DEFINITIONS
                 TILEROLL_CLIENT="$<TARGET_FILE:tileroll>" ENVIRONMENT_LIBRARIES="${environment}/lib")
endif()
