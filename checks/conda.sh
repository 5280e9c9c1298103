# shellcheck shell=bash
# With conda-forge's compiler and libraries, which are the newest, xgrad builds without warnings and passes its tests.
command -v micromamba >/dev/null || fail "micromamba is not on the PATH"

environment=$PWD/build/conda-env
if ! cmp -s environment.yml "$environment/environment.yml"; then
    rm -rf "$environment" build/conda
    micromamba create --yes --prefix "$environment" --file environment.yml
    cp environment.yml "$environment"
fi

cmake() { micromamba run --prefix "$environment" cmake "$@"; }
ctest() { micromamba run --prefix "$environment" ctest "$@"; }
export CMAKE_PREFIX_PATH=$environment
build conda all
if grep -E '^[A-Za-z0-9_]*(_DIR|_LIBRARY[A-Z_]*|_COMPILER):[A-Z]*=/usr/' build/conda/CMakeCache.txt; then
    fail "the cache entries above come from the system, not from environment.yml"
fi
run_ctest conda
