// Times xgrad on the cases of the wide benchmark. run.py calls it.
// Usage: wide SCRATCH_DIRECTORY MILLISECONDS [FILTER...]
#include "session.hpp"

#include <cstdio>
#include <stdexcept>

int main(int argc, char** argv) try {
    using namespace wide;
    if (argc < 3) throw std::runtime_error("usage: wide SCRATCH_DIRECTORY MILLISECONDS [FILTER...]");
    const Session session(argv[1], {argv + 3, argv + argc}, std::stod(argv[2]) / 1e3);
    for (const auto time_family :
         {time_ops, time_layers, time_losses, time_optimizers, time_transforms, time_files, time_command}) {
        time_family(session);
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "wide: %s\n", error.what());
    return 1;
}
