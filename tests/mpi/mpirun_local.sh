#!/usr/bin/env bash
# mpirun_local.sh MPIRUN ARGUMENT...
# Runs Open MPI's launcher for a job on this machine. The ranks communicate only through shared memory and loopback.
set -euo pipefail

flags=(--allow-run-as-root --oversubscribe --mca pml ob1 --mca btl 'self,vader')
# Open MPI 5 rejects this restriction of the launcher, which has no peer to connect to on a single machine.
if [[ $("$1" --version) =~ \)\ [0-4]\. ]]; then flags+=(--mca oob_tcp_if_include lo); fi
exec "$1" "${flags[@]}" "${@:2}"
