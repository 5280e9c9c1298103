# Functions that create xgrad's libraries and executables from directories of sources.

# Unity builds. Each translation unit spends seconds on the standard library's headers and templates, so sources that
# match the same pattern compile together. Any other source compiles with its top-level directory.
set(XGRAD_UNITY_GROUPS
    "^autodiff/(support|ir|backend|runtime|primitives)/"
    "^autodiff/ops/"
    "^autodiff/(backward|transforms)/"
    "^autodiff/compile/"
    "^autodiff/cpu/"
    "^(nn|optim)/"
    "^tabular/(schema|loading)/")

# Library sources that are not on a hot path: printing, plots, reports and JSON. They compile together, at -O1.
string(JOIN "|" XGRAD_COLD_SOURCES
    "^autodiff/ops/print"
    "^(io/image|tabular/report)/"
    "json|xml|safetensors_header|npy_metadata"
    "^tabular/model/(recipe|model_file)")

# Links the given source directories into include/xgrad/ of the build directory, so that sources include each other as
# users do: <xgrad/nn/linear.hpp>.
function(xgrad_create_include_links)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/xgrad)
    foreach(directory IN LISTS ARGN)
        file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${directory} ${PROJECT_BINARY_DIR}/include/xgrad/${directory} SYMBOLIC)
    endforeach()
endfunction()

# Compiles `target` as one translation unit, or with BY_GROUP as one per entry of XGRAD_UNITY_GROUPS. An explicit
# CMAKE_UNITY_BUILD overrides both: OFF compiles each file alone, and ON uses CMake's batches.
function(xgrad_enable_unity_build target)
    # Relative paths in the generated sources let ccache share objects between checkouts.
    set_target_properties(${target} PROPERTIES UNITY_BUILD_RELOCATABLE ON)
    if(DEFINED CMAKE_UNITY_BUILD)
        return()
    endif()
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    if(NOT BY_GROUP IN_LIST ARGN)
        return()
    endif()
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
    get_target_property(sources ${target} SOURCES)
    foreach(source IN LISTS sources)
        string(REGEX MATCH "^[^/]+" group ${source})
        foreach(pattern IN LISTS XGRAD_UNITY_GROUPS)
            if(source MATCHES ${pattern})
                string(REGEX MATCHALL "[a-z]+" group ${pattern})
                list(JOIN group _ group)
            endif()
        endforeach()
        set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endforeach()
endfunction()

# xgrad_add_library(target export_name DIRECTORIES ... PUBLIC ... PRIVATE ...)
# Adds the library xgrad::`export_name`, from the .cpp files under DIRECTORIES except those that Kernels.cmake and
# Cuda.cmake add. PUBLIC and PRIVATE list its dependencies.
function(xgrad_add_library target export_name)
    cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "DIRECTORIES;PUBLIC;PRIVATE")
    list(TRANSFORM arg_DIRECTORIES APPEND /*.cpp OUTPUT_VARIABLE patterns)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})
    list(FILTER sources EXCLUDE REGEX "^autodiff/(cpu/isa|cuda)/")
    if(NOT DEFINED CMAKE_UNITY_BUILD)
        set(cold_sources ${sources})
        list(FILTER cold_sources INCLUDE REGEX ${XGRAD_COLD_SOURCES})
        list(FILTER sources EXCLUDE REGEX ${XGRAD_COLD_SOURCES})
    endif()

    add_library(${target} ${sources})
    add_library(xgrad::${export_name} ALIAS ${target})
    xgrad_set_options(${target})
    xgrad_enable_unity_build(${target} BY_GROUP)
    target_link_libraries(${target} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
    # Before 1.0, each minor version has its own ABI.
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${export_name} DEFINE_SYMBOL ""
        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

    if(cold_sources)
        add_library(${target}_cold OBJECT ${cold_sources})
        xgrad_set_options(${target}_cold)
        xgrad_limit_optimization(${target}_cold -O1)
        xgrad_enable_unity_build(${target}_cold)
        target_link_libraries(${target}_cold PRIVATE ${arg_PUBLIC} ${arg_PRIVATE})
        target_sources(${target} PRIVATE $<TARGET_OBJECTS:${target}_cold>)
    endif()
endfunction()

# Adds an executable with xgrad's compile options, as a unity build of the given sources.
function(xgrad_add_executable target)
    add_executable(${target} ${ARGN})
    xgrad_set_options(${target})
    xgrad_enable_unity_build(${target})
endfunction()

# Defines the macro `name` as the string `path` in `target`. Sources that use the macro leave the unity build, so that
# the others remain ccache hits in a checkout at another path.
function(xgrad_define_path target name path)
    target_compile_definitions(${target} PRIVATE "${name}=\"${path}\"")
    if(DEFINED CMAKE_UNITY_BUILD)
        return()
    endif()
    get_target_property(sources ${target} SOURCES)
    foreach(source IN LISTS sources)
        file(STRINGS ${source} uses REGEX ${name} LIMIT_COUNT 1)
        if(uses)
            set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
        endif()
    endforeach()
endfunction()
