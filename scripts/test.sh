#!/usr/bin/env bash
# Sets up, builds and runs all tests, two suites at a time. Arguments go to ctest.
set -euo pipefail
cd "$(dirname "$0")/.."

# Root can also run the tests on several hosts and under a private Slurm.
if [[ $EUID -eq 0 && -z ${CONDA_PREFIX:-} ]]; then
  scripts/install_packages.sh iproute2 munge slurmctld slurmd slurm-client
fi
scripts/build.sh all
ctest --test-dir build --output-on-failure --no-tests=error --parallel 2 "$@"
