include(GNUInstallDirs)
xgrad_find_package(CLI11::CLI11 CLI11 2.1)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
xgrad_add_executable(xgrad_cli ${sources})
xgrad_limit_optimization(xgrad_cli -O1)
set_target_properties(xgrad_cli PROPERTIES OUTPUT_NAME xgrad RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_compile_definitions(xgrad_cli PRIVATE XGRAD_VERSION="${PROJECT_VERSION}")
target_link_libraries(xgrad_cli PRIVATE xgrad::train CLI11::CLI11 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

# The command loads MPI through a plugin, and only under mpirun. The plugin's path relative to the executable is the
# same in the build directory and in an installation.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
    OUTPUT_VARIABLE library_path)
target_compile_definitions(xgrad_cli PRIVATE XGRAD_MPI_PLUGIN="${library_path}/xgrad/mpi-plugin.so")
if(TARGET xgrad_mpi)
    file(GLOB plugin_sources CONFIGURE_DEPENDS ../mpi/*.cpp)
    add_library(xgrad_mpi_plugin MODULE ${plugin_sources})
    xgrad_set_options(xgrad_mpi_plugin)
    # The plugin's sources are those of xgrad::mpi, so compile_commands.json already has them.
    set_target_properties(xgrad_mpi_plugin PROPERTIES PREFIX "" OUTPUT_NAME mpi-plugin CXX_VISIBILITY_PRESET default
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/${library_path}/xgrad EXPORT_COMPILE_COMMANDS OFF)
    target_link_libraries(xgrad_mpi_plugin PRIVATE MPI::MPI_CXX)
    add_dependencies(xgrad_cli xgrad_mpi_plugin)
endif()
