# A separate project, built against an installed xgrad.
cmake_minimum_required(VERSION 4.4)
project(uses_xgrad LANGUAGES CXX)

find_package(xgrad 0.1 REQUIRED)

add_executable(fit_sine fit_sine.cpp)
target_link_libraries(fit_sine PRIVATE xgrad::xgrad)

if(TARGET xgrad::train)
    add_executable(plot_gradient_norm plot_gradient_norm.cpp)
    target_link_libraries(plot_gradient_norm PRIVATE xgrad::train)
endif()
