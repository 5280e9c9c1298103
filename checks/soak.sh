# shellcheck shell=bash
# Resident memory and step time don't grow during SOAK_SECONDS (600) of training.
build release xgrad_soak
build/release/bench/soak "${SOAK_SECONDS:-600}"
