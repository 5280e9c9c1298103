# Adds autodiff/cuda/ to the library. It needs no nvcc, since NVRTC compiles the kernels at run time.

if(NOT XGRAD_CUDA)
    target_sources(xgrad PRIVATE autodiff/cuda/absent.cpp)
    return()
endif()

find_package(CUDAToolkit 13 REQUIRED)
file(GLOB cuda_sources CONFIGURE_DEPENDS autodiff/cuda/*.cpp)
list(FILTER cuda_sources EXCLUDE REGEX "/absent\\.cpp$")
file(GLOB embedded_inputs CONFIGURE_DEPENDS autodiff/cuda/kernels/*.cuh autodiff/primitives/*.hpp
    autodiff/ir/primitive_list.hpp)
set(embedded_source ${PROJECT_BINARY_DIR}/embedded.cpp)
add_custom_command(OUTPUT ${embedded_source} DEPENDS ${embedded_inputs} cmake/EmbedKernels.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${embedded_source} -P ${PROJECT_SOURCE_DIR}/cmake/EmbedKernels.cmake)

# Only these objects see CUDA's headers, so switching the option rebuilds nothing else.
add_library(xgrad_cuda OBJECT ${cuda_sources} ${embedded_source})
xgrad_set_options(xgrad_cuda)
set_source_files_properties(${embedded_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(xgrad_cuda PRIVATE CUDA::toolkit)
target_sources(xgrad PRIVATE $<TARGET_OBJECTS:xgrad_cuda>)
target_link_libraries(xgrad PRIVATE $<LINK_ONLY:CUDA::cudart> $<LINK_ONLY:CUDA::cublas> $<LINK_ONLY:CUDA::nvrtc>)

# The same libraries, for the pkg-config file.
set(xgrad_cuda_flags " -L${CUDAToolkit_LIBRARY_DIR} -Wl,-rpath,${CUDAToolkit_LIBRARY_DIR} -lcudart -lcublas -lnvrtc")
