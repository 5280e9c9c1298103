# Install rules, including the CMake package and the pkg-config files. The installation is relocatable.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/xgrad)

# Installs the headers in public_headers.txt that belong to the libraries of this build.
function(xgrad_install_headers)
    set(list_file ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/public_headers.txt)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list_file})
    file(STRINGS ${list_file} headers REGEX "^[^#]")
    if(NOT TARGET xgrad_train)
        list(FILTER headers EXCLUDE REGEX "^(include/xgrad/)?(io|train|tabular)[/.]")
    endif()
    if(NOT TARGET xgrad_mpi)
        list(FILTER headers EXCLUDE REGEX "^(include/xgrad/)?mpi[/.]")
    endif()
    foreach(header IN LISTS headers)
        string(REGEX REPLACE "^include/xgrad/" "" include_path ${header})
        cmake_path(GET include_path PARENT_PATH directory)
        install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/xgrad/${directory})
    endforeach()
endfunction()

# Installs a binary whose absolute destination is `directory`. Its RPATH has a relative path to xgrad's shared libraries
# and the link paths of other libraries. Debian policy forbids the latter under the prefix /usr.
function(xgrad_install_target target directory)
    if(BUILD_SHARED_LIBS)
        cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${directory} OUTPUT_VARIABLE library_path)
        set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${library_path})
    endif()
    if(NOT CMAKE_INSTALL_PREFIX STREQUAL "/usr")
        set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    endif()
    install(TARGETS ${target} ${ARGN})
endfunction()

# Each library has its own export file and its own .pc file, so that xgrad::xgrad loads without xgrad::train's
# dependencies. REQUIRES names pkg-config modules; the STATIC_ arguments apply only to a static library.
function(xgrad_install_library target)
    cmake_parse_arguments(PARSE_ARGV 1 pc "" "DESCRIPTION;REQUIRES;STATIC_REQUIRES;STATIC_LIBS" "")
    xgrad_install_target(${target} ${CMAKE_INSTALL_FULL_LIBDIR}
        EXPORT ${target}-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(EXPORT ${target}-targets NAMESPACE xgrad:: DESTINATION ${package_directory})

    if(BUILD_SHARED_LIBS)
        set(pc_LIBS [[-Wl,-rpath,${libdir}]])
    else()
        set(pc_LIBS ${pc_STATIC_LIBS})
        string(JOIN ", " pc_REQUIRES ${pc_REQUIRES} ${pc_STATIC_REQUIRES})
    endif()
    cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
        OUTPUT_VARIABLE relative_include_directory)
    string(REPLACE _ - module ${target})
    configure_file(cmake/xgrad.pc.in ${module}.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/${module}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

xgrad_install_library(xgrad DESCRIPTION ${PROJECT_DESCRIPTION} REQUIRES "xtensor, xtl"
    STATIC_LIBS "${OpenMP_CXX_FLAGS}${xgrad_cuda_flags}")
if(XGRAD_TRAIN)
    xgrad_install_library(xgrad_train DESCRIPTION "File I/O and the training loop of xgrad"
        REQUIRES "xgrad = ${PROJECT_VERSION}" STATIC_REQUIRES "libpng, libutf8proc, zlib"
        STATIC_LIBS ${Iconv_LIBRARIES})
    install(FILES cmake/Utf8proc.cmake DESTINATION ${package_directory})
endif()
if(TARGET xgrad_mpi)
    list(JOIN MPI_CXX_LIBRARIES " " mpi_libraries)
    xgrad_install_library(xgrad_mpi DESCRIPTION "Data-parallel training for xgrad"
        REQUIRES "xgrad-train = ${PROJECT_VERSION}" STATIC_LIBS ${mpi_libraries})
endif()
xgrad_install_headers()
if(TARGET xgrad_mpi_plugin)
    xgrad_install_target(xgrad_mpi_plugin ${CMAKE_INSTALL_FULL_LIBDIR}/xgrad DESTINATION ${CMAKE_INSTALL_LIBDIR}/xgrad)
endif()
if(TARGET xgrad_cli)
    xgrad_install_target(xgrad_cli ${CMAKE_INSTALL_FULL_BINDIR})
    # The command links libstdc++ statically, because the system's is often older than the compiler's.
    include(CheckLinkerFlag)
    check_linker_flag(CXX "-static-libstdc++;-static-libgcc" XGRAD_HAS_STATIC_RUNTIME)
    if(XGRAD_HAS_STATIC_RUNTIME AND NOT BUILD_SHARED_LIBS)
        target_link_options(xgrad_cli PRIVATE -static-libstdc++ -static-libgcc)
    endif()
endif()
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/xgrad)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/xgrad)

configure_file(cmake/xgrad-config.cmake.in package/xgrad-config.cmake @ONLY)
write_basic_package_version_file(package/xgrad-config-version.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_directory})

if(BUILD_TESTING)
    add_test(NAME find_package COMMAND ${CMAKE_COMMAND}
        -DBUILD=${PROJECT_BINARY_DIR} -DCONFIG=$<CONFIG> -DWITH_TRAIN=${XGRAD_TRAIN}
        -DCOMPILER=${CMAKE_CXX_COMPILER} -DFLAGS=${CMAKE_CXX_FLAGS} -DGENERATOR=${CMAKE_GENERATOR}
        -P ${PROJECT_SOURCE_DIR}/cmake/TestPackage.cmake)
endif()
