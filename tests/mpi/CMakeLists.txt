file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(xgrad_mpi_tests ${sources})
xgrad_set_options(xgrad_mpi_tests)
xgrad_limit_optimization(xgrad_mpi_tests -O0)
target_link_libraries(xgrad_mpi_tests PRIVATE xgrad_doctest xgrad::mpi)

# One MPI job runs all the test cases, because starting a job takes longer than a test case.
foreach(rank_count 2 3)
    set(name mpi/fit_on_${rank_count}_ranks)
    add_test(NAME ${name} COMMAND ${mpirun} ${rank_count} $<TARGET_FILE:xgrad_mpi_tests>)
    set_tests_properties(${name} PROPERTIES TIMEOUT 300 PROCESSORS ${rank_count})
endforeach()
