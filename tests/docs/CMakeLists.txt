# Compiles the C++ blocks of the README and of every page in docs/. Diagnostics refer to the lines of the page.
file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/docs/*.md)

add_library(xgrad_docs OBJECT)
foreach(page README.md ${pages})
    cmake_path(GET page STEM name)
    set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
    add_custom_command(OUTPUT ${source} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM
        COMMAND ${CMAKE_COMMAND} -DPAGE=${page} -DSOURCE=${source} -P ${CMAKE_CURRENT_SOURCE_DIR}/extract_code.cmake
        DEPENDS ${PROJECT_SOURCE_DIR}/${page} extract_code.cmake)
    target_sources(xgrad_docs PRIVATE ${source})
endforeach()

xgrad_set_options(xgrad_docs)
xgrad_enable_unity_build(xgrad_docs)
target_link_libraries(xgrad_docs PRIVATE xgrad::train)
target_compile_options(xgrad_docs PRIVATE -O0 -Wno-unused)
# The sources exist only after a build, so clang-tidy cannot read them.
set_target_properties(xgrad_docs PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
