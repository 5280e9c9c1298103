# shellcheck shell=bash
# The tests, on each instruction set, and the command have no invalid memory access, leak or undefined behavior.
# shellcheck disable=SC2154  # ./dev defines the package lists
install_packages "${sanitizer_packages[@]}"

build asan all
run_ctest asan
