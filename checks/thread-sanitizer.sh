# shellcheck shell=bash
# The tests and the command have no data race on four threads.
# shellcheck disable=SC2154  # ./dev defines the package lists
install_packages "${sanitizer_packages[@]}"

build tsan all

# libomp is not instrumented, so its Archer tool reports the boundaries of parallel regions to the sanitizer.
export OMP_TOOL_LIBRARIES=/usr/lib/llvm-22/lib/libarcher.so TSAN_OPTIONS=ignore_noninstrumented_modules=1
# CTest would limit each test case to two threads, so the executables run directly.
export OMP_NUM_THREADS=4 OMP_WAIT_POLICY=passive
for executable in build/tsan/tests/xgrad_*_tests build/tsan/tests/cli/xgrad_cli_tests; do "$executable"; done
