# shellcheck shell=bash
# Runs the GPU tests under compute-sanitizer, which finds invalid memory accesses, shared-memory races and misused
# barriers. It is skipped without a GPU.
if ! nvidia-smi --list-gpus >/dev/null 2>&1; then
    echo "check: skipped gpu, since nvidia-smi finds no GPU"
    exit 0
fi
build cuda xgrad_cuda_tests

# API errors are not reported: one test runs out of memory on purpose, and xgrad checks every call's status itself.
for tool in memcheck racecheck synccheck; do
    seq 0 $(($(nproc) - 1)) | xargs -P "$(nproc)" -I {} env XGRAD_SHARD="{} $(nproc)" \
        compute-sanitizer --tool "$tool" --report-api-errors no --error-exitcode 1 \
        build/cuda/tests/xgrad_cuda_tests --test-suite=gpu
done
