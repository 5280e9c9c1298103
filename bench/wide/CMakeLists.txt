include(${PROJECT_SOURCE_DIR}/cmake/OpTable.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
xgrad_add_benchmark(wide ${sources} ${PROJECT_SOURCE_DIR}/tests/support/samples.cpp)
xgrad_limit_optimization(xgrad_wide -O1)  # the timed code is in the library
xgrad_define_path(xgrad_wide XGRAD_COMMAND $<TARGET_FILE:xgrad_cli>)
target_link_libraries(xgrad_wide PRIVATE xgrad_op_table)
add_dependencies(xgrad_wide xgrad_cli)

if(BUILD_TESTING)
    add_test(NAME bench/wide
        COMMAND xgrad_wide ${CMAKE_CURRENT_BINARY_DIR}/scratch 0 /tiny/f32 gradcheck/tiny command/info)
    set_tests_properties(bench/wide PROPERTIES ENVIRONMENT OMP_NUM_THREADS=1)
endif()
