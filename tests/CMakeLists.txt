xgrad_find_package(doctest::doctest doctest 2.4)
find_package(Threads REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/OpTable.cmake)
# doctest uses __COUNTER__ and <ciso646>. Its options must follow -Wpedantic, which would enable one warning again.
set_property(TARGET doctest::doctest APPEND PROPERTY
    INTERFACE_COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:Clang>:-Wno-c2y-extensions;-Wno-cpp>")

# Every test executable links this library, for doctest's configuration and the reporter that lists the test cases.
add_library(xgrad_doctest OBJECT ctest_reporter.cpp)
xgrad_set_options(xgrad_doctest)
xgrad_limit_optimization(xgrad_doctest -O0)
target_include_directories(xgrad_doctest PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(xgrad_doctest PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS DOCTEST_CONFIG_USE_STD_HEADERS)
target_link_libraries(xgrad_doctest PUBLIC xgrad::xgrad doctest::doctest Threads::Threads)

add_library(xgrad_test_main OBJECT main.cpp)
xgrad_set_options(xgrad_test_main)
xgrad_limit_optimization(xgrad_test_main -O1)
target_link_libraries(xgrad_test_main PRIVATE xgrad_doctest)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(xgrad_test_support OBJECT ${support_sources})
xgrad_set_options(xgrad_test_support)
xgrad_limit_optimization(xgrad_test_support -O1)
xgrad_enable_unity_build(xgrad_test_support)
xgrad_define_path(xgrad_test_support XGRAD_TEST_DATA_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(xgrad_test_support PUBLIC xgrad_doctest OpenMP::OpenMP_CXX)

# xgrad_add_test_executable(name optimization GLOB pattern... [EXCLUDE regex] [LIBRARIES library...])
# Adds xgrad_`name`_tests. It links tests/main.cpp unless one of its sources is named main.cpp.
function(xgrad_add_test_executable name optimization)
    cmake_parse_arguments(PARSE_ARGV 2 arg "" "EXCLUDE" "GLOB;LIBRARIES")
    set(target xgrad_${name}_tests)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${arg_GLOB})
    if(arg_EXCLUDE)
        list(FILTER sources EXCLUDE REGEX ${arg_EXCLUDE})
    endif()
    get_target_property(op_table_sources xgrad_op_table SOURCES)
    list(TRANSFORM op_table_sources REPLACE "^.*/tests/" "")
    list(REMOVE_ITEM sources ${op_table_sources})
    add_executable(${target} ${sources})
    xgrad_set_options(${target})
    xgrad_limit_optimization(${target} ${optimization})
    xgrad_enable_unity_build(${target} BY_GROUP)
    target_link_libraries(${target} PRIVATE xgrad_doctest ${arg_LIBRARIES})

    list(FILTER sources INCLUDE REGEX "(^|/)main\\.cpp$")
    if(sources)
        set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    else()
        target_link_libraries(${target} PRIVATE xgrad_test_main)
    endif()
endfunction()

# doctest succeeds when its filters select no test case, so CTest fails a test whose output says so.
set(no_test_case_regex "test cases: +0 \\|")

# xgrad_discover_test_cases(target [INSTRUCTION_SET name] [FILTER doctest_option...])
# Registers each test case of `target` with CTest as "directory/file: name". ctest_reporter.cpp prints the fields.
function(xgrad_discover_test_cases target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "INSTRUCTION_SET" "FILTER")
    # Test cases run concurrently, so each has at most two threads by default, and idle threads sleep instead of spin.
    set(environment OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive)
    set(suffix "")
    if(arg_INSTRUCTION_SET)
        list(APPEND environment XGRAD_ISA=${arg_INSTRUCTION_SET})
        set(suffix " (${arg_INSTRUCTION_SET})")
    endif()
    discover_tests(COMMAND ${target}
        DISCOVERY_ARGS --list-test-cases --reporters=ctest ${arg_FILTER}
        DISCOVERY_MATCH "^([^\t]+)\\.cpp\t([^\t]+)\t([^\t]+)\t([0-9]+)$"
        TEST_NAME "\\1: \\2${suffix}"
        TEST_ARGS "--source-file=*/\\1.cpp" "--test-case=\\3" --case-sensitive
        TEST_PROPERTIES PROCESSORS "\\4" ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77 TIMEOUT 900
            FAIL_REGULAR_EXPRESSION ${no_test_case_regex})
endfunction()

# The engine's tests compute reference results in loops, so they are optimized. The other tests are not.
xgrad_add_test_executable(autodiff -O1 GLOB autodiff/*.cpp EXCLUDE "^autodiff/cuda/"
    LIBRARIES xgrad_test_support xgrad_op_table)
set(kernel_test_files "*/tests/autodiff/cpu/*,*/tests/autodiff/ops/*")
xgrad_discover_test_cases(xgrad_autodiff_tests FILTER --source-file-exclude=${kernel_test_files})
foreach(name IN LISTS xgrad_instruction_sets)
    xgrad_discover_test_cases(xgrad_autodiff_tests INSTRUCTION_SET ${name} FILTER --source-file=${kernel_test_files})
    add_test(NAME "private_symbols (${name})" COMMAND ${CMAKE_COMMAND}
        -DNM=${CMAKE_NM} -DINSTRUCTION_SET=${name} "-DOBJECTS=$<TARGET_OBJECTS:xgrad_${name}>"
        -P ${CMAKE_CURRENT_SOURCE_DIR}/autodiff/cpu/private_symbols.cmake)
endforeach()

# This test case is marked as skipped, because it needs these environment variables.
add_test(NAME default_threads COMMAND xgrad_autodiff_tests --no-skip "--test-case=by default OpenMP's settings apply")
set_tests_properties(default_threads PROPERTIES ENVIRONMENT "OMP_NUM_THREADS=3,1;OMP_THREAD_LIMIT=5"
    FAIL_REGULAR_EXPRESSION ${no_test_case_regex})

xgrad_add_test_executable(nn -O0 GLOB nn/*.cpp optim/*.cpp interface_test.cpp LIBRARIES xgrad_test_support)
xgrad_discover_test_cases(xgrad_nn_tests)

if(XGRAD_TRAIN)
    set(libraries xgrad_test_support xgrad::train PNG::PNG ZLIB::ZLIB)
    xgrad_add_test_executable(io -O0 GLOB io/*.cpp LIBRARIES ${libraries})
    xgrad_add_test_executable(train -O0 GLOB train/*.cpp LIBRARIES ${libraries})
    xgrad_add_test_executable(tabular -O0 GLOB tabular/*.cpp fuzz/*.cpp EXCLUDE "^fuzz/libfuzzer"
        LIBRARIES ${libraries})
    foreach(name io train tabular)
        xgrad_discover_test_cases(xgrad_${name}_tests)
    endforeach()
    add_subdirectory(docs)
endif()

if(XGRAD_CUDA AND XGRAD_TRAIN)
    xgrad_add_test_executable(cuda -O0 GLOB autodiff/cuda/*.cpp autodiff/compile/*.cpp
        EXCLUDE "^autodiff/compile/.*_test\\.cpp$"
        LIBRARIES xgrad_test_support xgrad_op_table xgrad::train CUDA::toolkit)
    xgrad_discover_test_cases(xgrad_cuda_tests FILTER --test-suite-exclude=gpu)
    # One process runs the whole suite, so its test cases share compiled kernels. It exits with 77 without a GPU.
    add_test(NAME autodiff/cuda/gpu COMMAND xgrad_cuda_tests --test-suite=gpu)
    set_tests_properties(autodiff/cuda/gpu PROPERTIES SKIP_RETURN_CODE 77)
endif()

if(TARGET xgrad_mpi AND MPI_CXX_LIBRARY_VERSION_STRING MATCHES "Open MPI")
    # The rank count follows these arguments. Ranks may outnumber the cores, so they are not pinned and yield when idle.
    # LeakSanitizer is off because Open MPI leaks from plugins that are unloaded before the report.
    set(mpirun ${CMAKE_CURRENT_SOURCE_DIR}/mpi/mpirun_local.sh ${MPIEXEC_EXECUTABLE}
        --bind-to none --mca mpi_yield_when_idle 1 -x ASAN_OPTIONS=detect_leaks=0 -n)
    add_subdirectory(mpi)
endif()

if(TARGET xgrad_cli)
    add_subdirectory(cli)
endif()
