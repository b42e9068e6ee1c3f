#!/usr/bin/env bash
# Installs the wheel of scripts/wheel.sh in a bare Debian root, which has Python and no compiler or MPI. There it
# runs the command, both Python examples and two ranks. It needs root.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install_packages.sh debootstrap
root=$PWD/build/wheel/root
# shellcheck source=/dev/null
release=$(source /etc/os-release && echo "$VERSION_CODENAME")
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $release" | sed -n 1p)
if [[ ! -x $root/usr/bin/python3 ]]; then
  debootstrap --variant=minbase --include=python3-venv "$release" "$root" ${mirror:+"$mirror"}
fi

rm -rf "$root/check"
mkdir "$root/check"
cp examples/python/*.py "$root/check"
/usr/bin/python3 -m pip download --quiet --dest "$root/check/wheels" build/dist/rondo-*.whl pandas

# The mounts belong to a namespace of their own, and so end with this command.
# shellcheck disable=SC2016
unshare --mount bash -c 'for folder in proc sys dev; do mount --rbind "/$folder" "$0/$folder"; done
  exec env -i HOME=/root PATH=/check/venv/bin:/usr/bin /usr/sbin/chroot "$0" bash -eux' "$root" <<'END'
cd /check
if command -v cc g++ mpirun; then exit 1; fi
python3 -m venv venv
pip install --quiet --no-index wheels/*.whl
rondo ctr generate --rows 5000 --max-tokens 20 --output clicks.txt
python clicks.py
python graph.py
python -c 'import rondo; print(rondo.ctr.train("clicks.txt", ranks=2, max_steps=5).test("clicks.txt")["auc"])'
# A run that is abandoned must end, or Python would wait for it at its exit.
timeout 60 python -c '
import contextlib, rondo
with contextlib.suppress(KeyError):
    rondo.ctr.train("clicks.txt", "clicks.txt", ranks=2, callback=lambda result: result["absent"])'
END
echo "The wheel works in a bare root."
