# shellcheck shell=bash
# A cross-build for 64-bit Arm has no warnings, and the kernel and op tests pass on NEON under qemu-user.
# Debian 12's cross compiler is too old, so this uses Clang, with GCC 16's libraries for Arm and LLVM's OpenMP.
command -v micromamba >/dev/null || fail "micromamba is not on the PATH"
install_packages clang-22 lld-22 libomp-22-dev qemu-user

libraries=$PWD/build/aarch64-libraries
if [[ ! -e $libraries/lib/libomp.so ]]; then
    rm -rf "$libraries"
    micromamba create --yes --prefix "$libraries" --platform linux-aarch64 --override-channels --channel conda-forge \
        'libstdcxx>=16' 'libstdcxx-devel_linux-aarch64>=16' 'libgcc-devel_linux-aarch64>=16' sysroot_linux-aarch64
    # With separate package lists, apt downloads Arm packages without changing the system.
    mkdir -p "$libraries/apt/partial"
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State::Lists="$libraries/apt"
        -o Dir::State::Status=/dev/null -o Dir::Cache="$libraries/apt")
    "${apt[@]}" update
    (cd "$libraries/apt" && "${apt[@]}" download libomp5-19 && dpkg-deb --extract libomp5*.deb .)
    cp "$libraries/apt/usr/lib/aarch64-linux-gnu/libomp.so.5" "$libraries/lib"
    ln -s libomp.so.5 "$libraries/lib/libomp.so"
fi
sysroot=$libraries/aarch64-conda-linux-gnu/sysroot

# xtensor, xsimd and doctest are header-only, so the host's packages work. Debian installs them under its architecture.
packages=/usr/lib/$(uname -m)-linux-gnu/cmake
build aarch64 xgrad_autodiff_tests -Dxtensor_DIR="$packages/xtensor" -Dxsimd_DIR="$packages/xsimd"
# Under emulation, the test of every op on several thread counts takes longer than all the others together.
qemu-aarch64 -L "$sysroot" -E LD_LIBRARY_PATH="$libraries/lib" build/aarch64/tests/xgrad_autodiff_tests \
    --source-file='*/tests/autodiff/cpu/*,*/tests/autodiff/ops/*' --test-case-exclude='every op*threads*'
