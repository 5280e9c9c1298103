#include "launch.hpp"

#include <xgrad/autodiff/support/error.hpp>

#include <dlfcn.h>

#include <filesystem>

namespace xg::cli {

train::Ranks initialize_ranks() {
    if (!detail::is_launched()) return {};
    const auto plugin = std::filesystem::canonical("/proc/self/exe").parent_path() / XGRAD_MPI_PLUGIN;
    // Without the plugin, each rank would train independently and all would write the same file.
    if (!std::filesystem::exists(plugin)) throw Error("this build has no MPI support; run xgrad without mpirun");
    void* const library = dlopen(plugin.c_str(), RTLD_NOW | RTLD_GLOBAL);
    void* const entry_point = library != nullptr ? dlsym(library, "xgrad_mpi_transport") : nullptr;
    if (entry_point == nullptr) throw Error(std::string("cannot load MPI: ") + dlerror());
    return train::Ranks(reinterpret_cast<decltype(&xgrad_mpi_transport)>(entry_point)(true));
}

}  // namespace xg::cli
