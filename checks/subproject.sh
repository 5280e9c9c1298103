# shellcheck shell=bash
# FetchContent, of the last commit, and add_subdirectory work, and xgrad changes nothing in the parent project.
# shellcheck source=checks/outside/functions.sh
source checks/outside/functions.sh
install_packages git

# get_compile_command BUILD_DIRECTORY SOURCE_REGEX
get_compile_command() { grep "\"command\":.*/$2\"" "$1/compile_commands.json"; }

# disable_packages PACKAGE...: prints the CMake options that make it an error to require these packages.
disable_packages() { printf -- '-DCMAKE_DISABLE_FIND_PACKAGE_%s=ON\n' "$@"; }
mapfile -t core_only < <(disable_packages nlohmann_json PNG ZLIB CLI11 doctest GTest)
mapfile -t own_targets < <(disable_packages xtensor xsimd CLI11 doctest GTest)

fetch=(FetchContent -DURL="file://$PWD" -DTAG="$(git rev-parse HEAD)" "${core_only[@]}")
for type in '' Debug; do
    configure_outside build/fetched "${fetch[@]}" -DCMAKE_BUILD_TYPE="$type"
    [[ $(get_compile_command build/fetched 'unity_autodiff_compile.*') == *' -O2 '* ]] ||
        fail "xgrad is not optimized in the build type '$type'"

    # The parent's compile command gains only include directories and the C++ standard.
    added_flags=$(comm -23 <(get_compile_command build/fetched fit_sine.cpp | grep -o ' -[^ ]*' | sort -u) \
        <(get_compile_command build/fetched load_plugins.cpp | grep -o ' -[^ ]*' | sort -u) | xargs)
    [[ $added_flags =~ ^-isystem\ -std=gnu\+\+23$ ]] || fail "the parent's program gains the flags $added_flags"
    grep -qx "CMAKE_BUILD_TYPE:STRING=$type" build/fetched/CMakeCache.txt || fail "the parent's build type changed"
    if grep -E '^(CPACK_|CMAKE_INSTALL_LIBDIR|BUILD_SHARED_LIBS|CMAKE_CXX_FLAGS:STRING=.)' \
        build/fetched/CMakeCache.txt; then
        fail "the parent's cache has the entries above"
    fi
    if grep '"command":' build/fetched/compile_commands.json |
        grep -E '/clone/(tests|examples|bench|cli)/|xgrad_train'; then
        fail "the parent builds the sources above"
    fi
done

release=(-DCMAKE_BUILD_TYPE=Release -DXGRAD_WERROR=ON)
train_outside build/fetched "${fetch[@]}" "${release[@]}"
cmake --install build/fetched --prefix "$PWD/build/fetched/installed"
[[ ! -e build/fetched/installed ]] || fail "the parent installs xgrad although XGRAD_INSTALL is off"

train_outside build/vendored add_subdirectory "${release[@]}" "${own_targets[@]}" \
    -DXGRAD_TRAIN=ON -DBUILD_SHARED_LIBS=ON
