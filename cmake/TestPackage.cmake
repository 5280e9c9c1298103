# Installs xgrad, moves the installation, and builds and runs examples/find_package against it.
set(work_directory ${BUILD}/package_test)

function(run_command)
    execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${work_directory} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(build_and_run program)
    run_command(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/../examples/find_package -B ${program} -G ${GENERATOR}
        -DCMAKE_PREFIX_PATH=${work_directory}/moved -DCMAKE_CXX_COMPILER=${COMPILER}
        -DCMAKE_CXX_FLAGS=${FLAGS} ${ARGN})
    run_command(${CMAKE_COMMAND} --build ${program} --target ${program})
    run_command(${work_directory}/${program}/${program})
endfunction()

file(REMOVE_RECURSE ${work_directory})
file(MAKE_DIRECTORY ${work_directory})
run_command(${CMAKE_COMMAND} --install ${BUILD} --config ${CONFIG} --prefix ${work_directory}/installed)
file(RENAME ${work_directory}/installed ${work_directory}/moved)

# xgrad::xgrad must not require the dependencies of xgrad::train.
set(disabled_packages ZLIB PNG nlohmann_json)
list(TRANSFORM disabled_packages REPLACE ".+" "-DCMAKE_DISABLE_FIND_PACKAGE_\\0=ON")
build_and_run(fit_sine -Wno-unused-cli ${disabled_packages})
file(SIZE ${work_directory}/fit_sine/fit_sine byte_count)
if(CONFIG STREQUAL "Release" AND NOT FLAGS AND byte_count GREATER 10000000)
    message(FATAL_ERROR "fit_sine has ${byte_count} bytes, over the limit of 10 MB")
endif()

if(WITH_TRAIN)
    build_and_run(plot_gradient_norm)
endif()
