# Adds the executable `name`, as the target xgrad_`name`.
function(xgrad_add_benchmark name)
    xgrad_add_executable(xgrad_${name} ${ARGN})
    set_target_properties(xgrad_${name} PROPERTIES OUTPUT_NAME ${name})
    target_link_libraries(xgrad_${name} PRIVATE xgrad::train)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(long_programs|scale|soak)\\.cpp$")
xgrad_add_benchmark(bench ${sources})
set_source_files_properties(peak.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")
xgrad_define_path(xgrad_bench XGRAD_WORKLOADS ${CMAKE_CURRENT_SOURCE_DIR}/peers/workloads.json)
target_link_libraries(xgrad_bench PRIVATE nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX)

xgrad_add_benchmark(long_programs long_programs.cpp)
xgrad_add_benchmark(soak soak.cpp)

if(TARGET xgrad_mpi)
    xgrad_add_benchmark(scale scale.cpp)
    target_link_libraries(xgrad_scale PRIVATE xgrad::mpi)
endif()

if(TARGET xgrad_cli)
    add_subdirectory(wide)
endif()
