find_package(Boost 1.74 REQUIRED COMPONENTS context)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS source/*.cpp)
add_library(tileroll_lib STATIC ${sources})
add_library(tileroll::tileroll ALIAS tileroll_lib)
set_target_properties(tileroll_lib PROPERTIES OUTPUT_NAME tileroll EXPORT_NAME tileroll)
target_compile_features(tileroll_lib PUBLIC cxx_std_20)
include(../cmake/prelude.cmake)
include(../cmake/export.cmake)
tileroll_embed(tileroll_lib sycl_bridge_files source/runtime/sycl/bridge *.*)
target_include_directories(tileroll_lib PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE source)
target_link_libraries(tileroll_lib PRIVATE Boost::context fmt::fmt Threads::Threads yaml-cpp ${CMAKE_DL_LIBS}
                                           $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# For the client, the tests and the bindings, which also use the headers under source/.
add_library(tileroll_internal INTERFACE)
target_include_directories(tileroll_internal INTERFACE source)
target_link_libraries(tileroll_internal INTERFACE tileroll_lib fmt::fmt nlohmann_json::nlohmann_json)
