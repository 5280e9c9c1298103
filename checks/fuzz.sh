# shellcheck shell=bash
# No input makes a parser crash, hang, leak, exceed its memory limit or give a wrong or unclear result. libFuzzer runs
# each target of tests/fuzz under ASan and UBSan, for FUZZ_SECONDS (600) of CPU time.
# FUZZ_TARGETS selects targets. The logs, the corpus and failing inputs are written to build/fuzz.
install_packages clang-22 libclang-rt-22-dev
build test xgrad
cmake -S tests/fuzz -B build/fuzz -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_CXX_FLAGS="$XGRAD_CLANG_FLAGS" \
    -DENGINE_BUILD="$PWD/build/test" >&2
cmake --build build/fuzz --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >&2

failed=0
for target in ${FUZZ_TARGETS:-$(ls tests/fuzz/inputs)}; do
    work_directory=build/fuzz/$target
    mkdir -p "$work_directory/corpus"
    status=0
    (
        ulimit -S -c 0 -t "${FUZZ_SECONDS:-600}"
        XGRAD_FUZZ_TARGET=$target OMP_NUM_THREADS=1 ASAN_OPTIONS=quarantine_size_mb=32:malloc_context_size=5 \
            build/fuzz/fuzzer "$work_directory/corpus" "tests/fuzz/inputs/$target" \
            -dict="tests/fuzz/dictionaries/$target.txt" -max_len=2048 -rss_limit_mb=1024 -malloc_limit_mb=256 \
            -timeout=30 -entropic_scale_per_exec_time=1 -artifact_prefix="$work_directory/" || exit
    ) 2>"$work_directory/log" || status=$?
    # A target that finds no failure runs until SIGXCPU.
    if ((status == 128 + $(kill -l XCPU))); then
        echo "fuzz: $target passed: $(grep '^#' "$work_directory/log" | tail -1)"
    else
        tail -60 "$work_directory/log"
        echo "fuzz: $target failed; see $work_directory/log"
        failed=1
    fi
done
((!failed))
