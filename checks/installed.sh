# shellcheck shell=bash
# A static and a shared installation work after a move: through find_package and pkg-config, inside plugins, and as the
# command.
# shellcheck source=checks/outside/functions.sh
source checks/outside/functions.sh
install_packages pkg-config

temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT

for preset in static shared; do
    build "$preset" all
    cmake --install "build/$preset" --prefix "$temp_directory/original" >/dev/null
    mv "$temp_directory/original" "$temp_directory/$preset"

    train_outside "$temp_directory/uses-$preset" find_package -DCMAKE_PREFIX_PATH="$temp_directory/$preset"
    train_with_pkg_config "$temp_directory/$preset"
    train_with_command "$temp_directory/$preset"
done

[[ $(ldd "$temp_directory/shared/bin/xgrad") =~ libxgrad\.so\.[0-9]+\.[0-9]+\ =\>\ "$temp_directory/shared/" ]] ||
    fail "the command does not load the moved library by its SONAME"
