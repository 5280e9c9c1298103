# Compiles the CPU kernels in autodiff/cpu/isa/ once per instruction set.

set(XGRAD_INSTRUCTION_SETS all CACHE STRING
    "Instruction sets of the CPU kernels: all, native, or a list of baseline, avx2 and avx512")

set(xgrad_baseline_flags "")
set(xgrad_avx2_flags -mavx2 -mfma -mprfchw)
set(xgrad_avx512_flags -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl -mfma -mprfchw)

# Sets `result` to the fastest instruction set of the build machine, which must be x86-64. The conditions are those of
# autodiff/cpu/kernels/kernel_table.cpp.
function(xgrad_detect_x86_instruction_set result)
    if(CMAKE_CROSSCOMPILING)
        message(FATAL_ERROR "XGRAD_INSTRUCTION_SETS=native is not supported when cross-compiling")
    endif()
    try_run(exit_code is_compiled SOURCE_FROM_CONTENT detect.cpp [[
        #include <cstdio>
        #define HAS(feature) __builtin_cpu_supports(feature)
        int main() {
            const bool avx2 = HAS("avx2") && HAS("fma");
            const bool avx512 = avx2 && HAS("avx512f") && HAS("avx512cd") && HAS("avx512dq") && HAS("avx512bw") &&
                                HAS("avx512vl");
            std::fputs(avx512 ? "avx512" : avx2 ? "avx2" : "baseline", stdout);
        }
    ]] NO_CACHE RUN_OUTPUT_STDOUT_VARIABLE name)
    if(NOT is_compiled OR NOT exit_code EQUAL 0)
        message(FATAL_ERROR "XGRAD_INSTRUCTION_SETS=native: could not detect the CPU's features; set it to all")
    endif()
    set(${result} ${name} PARENT_SCOPE)
endfunction()

# Sets `result` to the list of instruction sets that XGRAD_INSTRUCTION_SETS selects.
function(xgrad_resolve_instruction_sets result)
    set(supported baseline)
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
        list(APPEND supported avx2 avx512)
    endif()
    set(names ${XGRAD_INSTRUCTION_SETS})
    if(names STREQUAL "native" AND avx2 IN_LIST supported)
        xgrad_detect_x86_instruction_set(names)
    elseif(names MATCHES "^(all|native)$")
        set(names ${supported})
    endif()
    set(unsupported ${names})
    list(REMOVE_ITEM unsupported ${supported})
    if(unsupported OR NOT names)
        message(FATAL_ERROR "XGRAD_INSTRUCTION_SETS is '${XGRAD_INSTRUCTION_SETS}', but must be all, native, or a "
            "subset of '${supported}'")
    endif()
    set(${result} ${names} PARENT_SCOPE)
endfunction()

# Adds the kernels to `target`, as the object libraries xgrad_baseline, xgrad_avx2 and xgrad_avx512. Sets
# xgrad_instruction_sets to the selected instruction sets.
function(xgrad_add_kernels target)
    xgrad_resolve_instruction_sets(names)
    file(GLOB sources CONFIGURE_DEPENDS autodiff/cpu/isa/*.cpp)
    foreach(name IN LISTS names)
        set(objects xgrad_${name})
        add_library(${objects} OBJECT ${sources})
        xgrad_set_options(${objects})
        target_link_libraries(${objects} PRIVATE xsimd)
        # Renaming the xsimd namespace keeps the linker from merging inline functions of different instruction sets.
        target_compile_definitions(${objects} PRIVATE XGRAD_ISA=${name} xsimd=xgrad_xsimd_${name})
        # -O2 in every build type, for the same reason: a helper that is not inlined becomes a shared weak symbol.
        target_compile_options(${objects} PRIVATE -O2 -fopenmp-simd -fno-math-errno ${xgrad_${name}_flags})
        target_sources(${target} PRIVATE $<TARGET_OBJECTS:${objects}>)
        string(TOUPPER XGRAD_HAS_${name} definition)
        set_property(SOURCE autodiff/cpu/kernels/kernel_table.cpp APPEND PROPERTY COMPILE_DEFINITIONS ${definition})
    endforeach()
    set(xgrad_instruction_sets ${names} PARENT_SCOPE)
endfunction()
