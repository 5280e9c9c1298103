file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(mpirun)
    list(JOIN mpirun " " mpirun_line)
    set_source_files_properties(ranks_test.cpp PROPERTIES COMPILE_DEFINITIONS "XGRAD_MPIRUN=\"${mpirun_line}\"")
else()
    list(FILTER sources EXCLUDE REGEX "/ranks_test")
endif()
add_executable(xgrad_cli_tests ${sources})
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
xgrad_set_options(xgrad_cli_tests)
target_include_directories(xgrad_cli_tests PRIVATE ..)
target_compile_definitions(xgrad_cli_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS DOCTEST_CONFIG_USE_STD_HEADERS
    XGRAD_COMMAND_DIRECTORY="$<TARGET_FILE_DIR:xgrad_cli>" XGRAD_STORED_DIRECTORY="${PROJECT_SOURCE_DIR}/tests/stored")
target_compile_options(xgrad_cli_tests PRIVATE -O0)  # the time goes into the command
target_link_libraries(xgrad_cli_tests PRIVATE
    xgrad::train doctest::doctest nlohmann_json::nlohmann_json Threads::Threads)
add_dependencies(xgrad_cli_tests xgrad_cli)

add_test(NAME command COMMAND xgrad_cli_tests)
set_tests_properties(command PROPERTIES TIMEOUT 600)
