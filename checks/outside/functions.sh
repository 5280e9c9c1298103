# shellcheck shell=bash
# Functions that the packaging checks share.

# configure_outside BUILD_DIRECTORY ROUTE [CMAKE_OPTION...]: configures checks/outside from scratch.
configure_outside() {
    rm -rf "$1" "$1-objects"
    export_build_environment
    # With Ninja, CMake would add module scanning flags to every C++23 target of the project.
    cmake -S checks/outside -B "$1" -G 'Unix Makefiles' --log-level=WARNING -Wno-unused-cli \
        -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DROUTE="$2" "${@:3}" >/dev/null
}

# train_outside BUILD_DIRECTORY ROUTE [CMAKE_OPTION...]: configures and builds checks/outside, and runs its tests.
train_outside() {
    echo "check: $2 in ${1##*/}"
    configure_outside "$@"
    cmake --build "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >/dev/null
    ctest --test-dir "$1" --output-on-failure --no-tests=error --timeout 300
}

# train_with_pkg_config PREFIX: builds the two examples with only pkg-config's flags, and runs them.
train_with_pkg_config() (
    echo "check: pkg-config in ${1##*/}"
    local examples=$PWD/examples/find_package flags pair
    PKG_CONFIG_PATH=$(dirname "$(find "$1" -name xgrad.pc)")
    export PKG_CONFIG_PATH
    cd "$1" || exit
    for pair in fit_sine:xgrad plot_gradient_norm:xgrad-train; do
        read -ra flags <<<"$(pkg-config --cflags --libs "${pair#*:}")"
        g++ "$examples/${pair%:*}.cpp" "${flags[@]}"
        ./a.out
    done
)

# train_with_command PREFIX: the installed command trains on a table, and gives its one outlier the highest score.
train_with_command() (
    echo "check: the command in ${1##*/}"
    cd "$1" || exit
    awk 'BEGIN { print "x,y,z"; for (i = 0; i < 500; ++i) print sin(i) "," 2 * sin(i) "," (i == 7 ? 9 : -sin(i)) }' >rows.csv
    bin/xgrad train rows.csv -o model.safetensors --task anomaly --quiet
    bin/xgrad score model.safetensors rows.csv -o scores.csv --quiet
    awk -F, 'NR == 1 { for (i = 1; i <= NF; ++i) if ($i == "score") column = i }
        NR > 1 && $column > max_score { max_score = $column; row = NR - 2 }
        END { exit row != 7 }' scores.csv || fail "row 7, the outlier, does not have the highest score"
)
