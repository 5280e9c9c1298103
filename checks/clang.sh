# shellcheck shell=bash
# Clang 22 builds every target without warnings, and all tests pass. `char` is unsigned in this build, as on Arm.
install_packages clang-22 libomp-22-dev

build clang all
run_ctest clang
