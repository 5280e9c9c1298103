# shellcheck shell=bash
# Results don't change when OpenMP's environment grants fewer threads than xgrad requests, or pins them to cores.
build test all

for setting in OMP_THREAD_LIMIT=2 OMP_DYNAMIC=true OMP_MAX_ACTIVE_LEVELS=0 OMP_PROC_BIND=spread OMP_STACKSIZE=256K; do
    echo "$setting"
    for name in autodiff nn io train tabular; do
        env "$setting" "build/test/tests/xgrad_${name}_tests" --minimal --test-case='*thread*'
    done
done
