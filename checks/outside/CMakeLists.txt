# A downstream project. ROUTE selects how it gets xgrad: find_package, FetchContent or add_subdirectory.
cmake_minimum_required(VERSION 4.4)
project(outside LANGUAGES CXX)
include(CTest)  # BUILD_TESTING is on, as in most projects

if(ROUTE STREQUAL "find_package")
    find_package(xgrad 0.1 REQUIRED COMPONENTS train)
elseif(ROUTE STREQUAL "FetchContent")
    include(FetchContent)
    FetchContent_Declare(xgrad GIT_REPOSITORY ${URL} GIT_TAG ${TAG} SOURCE_DIR ${CMAKE_BINARY_DIR}/clone)
    FetchContent_MakeAvailable(xgrad)
elseif(ROUTE STREQUAL "add_subdirectory")
    # A parent that also has C, hides its symbols, and has its own targets for xgrad's dependencies.
    enable_language(C)
    set(CMAKE_CXX_VISIBILITY_PRESET hidden)
    add_library(xtensor INTERFACE)
    add_library(xsimd INTERFACE)
    add_subdirectory(../.. ${CMAKE_BINARY_DIR}-objects)
endif()

set(examples ../../examples/find_package)
add_executable(fit_sine ${examples}/fit_sine.cpp)
target_link_libraries(fit_sine PRIVATE xgrad::xgrad)
add_test(NAME fit_sine COMMAND fit_sine)

if(TARGET xgrad::train)
    add_executable(plot_gradient_norm ${examples}/plot_gradient_norm.cpp)
    target_link_libraries(plot_gradient_norm PRIVATE xgrad::train)
    add_test(NAME plot_gradient_norm COMMAND plot_gradient_norm)
endif()

add_library(plugin SHARED plugin.cpp)
target_link_libraries(plugin PRIVATE xgrad::xgrad)

find_package(Threads REQUIRED)
add_executable(load_plugins load_plugins.cpp)
target_link_libraries(load_plugins PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_test(NAME load_plugins COMMAND load_plugins $<TARGET_FILE:plugin>)

get_target_property(type xgrad::xgrad TYPE)
if(type STREQUAL "SHARED_LIBRARY")
    add_executable(share_tape share_tape.cpp)
    target_link_libraries(share_tape PRIVATE plugin xgrad::xgrad)
    add_test(NAME share_tape COMMAND share_tape)
endif()
