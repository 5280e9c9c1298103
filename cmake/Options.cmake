# Compiler requirements and compile options of xgrad's targets. The options don't propagate to dependent targets.

if((CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16) OR
   (CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 22))
    message(FATAL_ERROR "xgrad needs GCC 16 or Clang 22, or later, but ${CMAKE_CXX_COMPILER} is version "
        "${CMAKE_CXX_COMPILER_VERSION}. Set CMAKE_CXX_COMPILER in a new build directory.")
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    try_compile(has_cxx23_library SOURCE_FROM_CONTENT library.cpp [[
        #include <version>
        int main() { return __cpp_lib_print + __cpp_lib_containers_ranges == 0; }
    ]] CXX_STANDARD 23 NO_CACHE)
    if(NOT has_cxx23_library)
        message(FATAL_ERROR "xgrad needs a C++23 standard library, but Clang found an older one. Select GCC 16's "
            "with -DCMAKE_CXX_FLAGS=--gcc-install-dir=DIRECTORY, where DIRECTORY contains GCC's libgcc.a.")
    endif()
endif()

# xgrad has no C++ modules. The dependency scan would preprocess each file again and prevent ccache hits.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# Finds the package, unless a parent project already has the target. The version is compared here, because some
# packages, such as xsimd, reject a request for an older major version.
macro(xgrad_find_package target package min_version)
    if(NOT TARGET ${target})
        find_package(${package} REQUIRED)
        if(${package}_VERSION AND ${package}_VERSION VERSION_LESS ${min_version})
            message(FATAL_ERROR "xgrad needs ${package} ${min_version} or later, but found ${${package}_VERSION}")
        endif()
    endif()
endmacro()

function(xgrad_set_options target)
    target_compile_features(${target} PUBLIC cxx_std_23)
    set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
    if(BUILD_SHARED_LIBS)
        set_property(TARGET ${target} PROPERTY CXX_VISIBILITY_PRESET)  # a parent's "hidden" would export no symbols
    endif()
    set(include_directories
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
    target_include_directories(${target} PUBLIC ${include_directories})

    # xgrad relies on IEEE 754 NaN and infinity, even if CMAKE_CXX_FLAGS has -ffast-math. Contracting a * b + c to an
    # FMA would make a fused kernel round differently from the same ops in eager mode.
    target_compile_options(${target} PRIVATE -fno-fast-math -ffp-contract=off -fno-semantic-interposition)
    if(XGRAD_OPTIMIZE)
        target_compile_options(${target} PRIVATE $<$<OR:$<CONFIG:>,$<CONFIG:Debug>>:-O2>)
    endif()

    if(PROJECT_IS_TOP_LEVEL OR XGRAD_WERROR)
        target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic $<$<BOOL:${XGRAD_WERROR}>:-Werror>)
    else()
        # A parent project's warning flags don't apply to xgrad, as if it were installed.
        target_compile_options(${target} PRIVATE -w)
        target_include_directories(${target} SYSTEM INTERFACE ${include_directories})
    endif()
endfunction()

# Limits `target` to the optimization `level`, such as -O1, to shorten its build. For code that is not on a hot path.
function(xgrad_limit_optimization target level)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release,RelWithDebInfo,MinSizeRel>:${level}>)
endfunction()
