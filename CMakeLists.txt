cmake_minimum_required(VERSION 3.21)
project(xgrad VERSION 0.1.0 DESCRIPTION "Reverse-mode automatic differentiation for C++20" LANGUAGES CXX)

option(XGRAD_TRAIN "Build xgrad::train: files and the training loop" ${PROJECT_IS_TOP_LEVEL})
option(XGRAD_CLI "Build the xgrad command" ${PROJECT_IS_TOP_LEVEL})
option(XGRAD_EXAMPLES "Build the examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(XGRAD_INSTALL "Let cmake --install install xgrad" ${PROJECT_IS_TOP_LEVEL})
option(XGRAD_WERROR "Treat warnings as errors" OFF)
if(PROJECT_IS_TOP_LEVEL)
    option(BUILD_TESTING "Build the tests" ON)
    if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
        set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
    endif()
else()
    option(XGRAD_OPTIMIZE "Optimise xgrad when the build type is Debug or empty" ON)
    set(BUILD_TESTING OFF)  # in this folder only: the parent's switch is for the parent's tests
endif()
if(BUILD_TESTING)
    enable_testing()
endif()

include(cmake/Options.cmake)
include(cmake/Kernels.cmake)
xgrad_expose_folders(autodiff nn optim io train)

xgrad_find(xtensor xtensor 0.24)
xgrad_find(xsimd xsimd 8.1)
find_package(OpenMP REQUIRED COMPONENTS CXX)

xgrad_add_library(xgrad xgrad autodiff nn optim)
xgrad_add_kernels(xgrad)
target_link_libraries(xgrad PUBLIC xtensor PRIVATE OpenMP::OpenMP_CXX)

if(XGRAD_TRAIN)
    xgrad_find(fmt::fmt fmt 9)
    xgrad_find(nlohmann_json::nlohmann_json nlohmann_json 3.11)
    xgrad_find(PNG::PNG PNG 1.6)
    xgrad_find(ZLIB::ZLIB ZLIB 1.2)

    xgrad_add_library(xgrad_train train io train)
    target_link_libraries(xgrad_train PUBLIC xgrad
        PRIVATE fmt::fmt PNG::PNG ZLIB::ZLIB $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
endif()

if(XGRAD_TRAIN AND XGRAD_CLI)
    add_subdirectory(cli)
endif()

if(XGRAD_INSTALL)
    include(cmake/Install.cmake)
    if(PROJECT_IS_TOP_LEVEL)
        include(cmake/DebianPackage.cmake)
    endif()
endif()

if(XGRAD_TRAIN AND XGRAD_EXAMPLES)
    add_subdirectory(examples)
    add_subdirectory(bench)
endif()

if(BUILD_TESTING)
    add_subdirectory(tests)
endif()
