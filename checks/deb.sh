# shellcheck shell=bash
# CPack's .deb has dependencies that apt can install, and its command and libraries work outside the checkout.
# shellcheck source=checks/outside/functions.sh
source checks/outside/functions.sh
install_packages dpkg-dev file lintian pkg-config libopenmpi-dev openmpi-bin

temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT

build deb all
cpack --config build/deb/CPackConfig.cmake -B "$temp_directory"
package=$(echo "$temp_directory"/xgrad_*.deb)

depends=$(dpkg-deb --field "$package" Depends)
for name in libc6 libgomp1 libxtensor-dev xtl-dev libpng-dev libutf8proc-dev zlib1g-dev; do
    [[ ", $depends" == *", $name"* ]] || fail "$name is not in Depends: $depends"
done
apt-get install --simulate "$package" >/dev/null

# The publisher of the package must add a maintainer, a license and a Debian changelog.
lintian --fail-on error,warning "$package" --suppress-tags \
    malformed-contact,no-copyright-file,no-changelog,no-manual-page

dpkg-deb --extract "$package" "$temp_directory"
# A default Debian installation lacks GCC 16's runtime libraries, and its libstdc++ is too old.
if readelf --dynamic "$temp_directory/usr/bin/xgrad" | grep -E 'libstdc\+\+|PATH'; then
    fail "the command has the dynamic entries above"
fi
LD_LIBRARY_PATH=/usr/lib/$(uname -m)-linux-gnu train_with_command "$temp_directory/usr"
LD_LIBRARY_PATH=/usr/lib/$(uname -m)-linux-gnu tests/mpi/mpirun_local.sh mpirun -n 2 \
    "$temp_directory/usr/bin/xgrad" train "$temp_directory/usr/rows.csv" -o "$temp_directory/mpi.safetensors" --quiet
train_with_pkg_config "$temp_directory/usr"
train_outside "$temp_directory/uses-deb" find_package -DCMAKE_PREFIX_PATH="$temp_directory/usr"
