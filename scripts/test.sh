#!/usr/bin/env bash
# Sets up, builds and runs all tests, two suites at a time. Arguments go to ctest.
set -euo pipefail
cd "$(dirname "$0")/.."

# Root can also run the tests on several hosts and under a private Slurm.
if [[ $EUID -eq 0 && -z ${CONDA_PREFIX:-} ]]; then
  scripts/install_packages.sh iproute2 nftables munge slurmctld slurmd slurm-client
fi
[[ -n ${CONDA_PREFIX:-} ]] || scripts/install_packages.sh openssl
scripts/build.sh all

# The tests write their Parquet files with pyarrow, which Debian lacks. This version runs on Debian's NumPy.
python=$(sed -n 's/^RONDO_TEST_PYTHON:[A-Z]*=//p' build/CMakeCache.txt)
if ! PYTHONPATH=build/tests/python "$python" -c 'import pyarrow.parquet' 2>/dev/null; then
  "$python" -m pip install --quiet --no-deps --upgrade --target build/tests/python pyarrow==22.0.0
fi

# The tests of the Python package need current releases of pandas and others, in an environment of their own.
if ! cmp --silent tests/python/requirements.txt build/venv/requirements.txt; then
  "$python" -m venv --clear build/venv
  build/venv/bin/pip install --quiet --requirement tests/python/requirements.txt
  cp tests/python/requirements.txt build/venv
fi
ctest --test-dir build --output-on-failure --no-tests=error --parallel 2 "$@"
