"""Several hosts on one machine, as network namespaces on a bridge of their own. It needs root.

    hosts.py COUNT COMMAND...

runs a command on the first of the hosts n1, n2 and so on, from which mpirun reaches the others.
"""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path


def obstacle():
    """Why this machine cannot make hosts, if it cannot."""
    if os.geteuid() != 0:
        return "it needs root"
    if not shutil.which("ip"):
        return "it needs iproute2"
    if subprocess.run(["unshare", "--net", "--mount", "--uts", "true"]).returncode != 0:
        return "root may not make namespaces here"
    return None


class Hosts:
    """Each has its own name, address and shared memory, and its own disk under `self.local`."""

    def __init__(self, folder, count):
        self.folder = folder
        self.names = [f"n{number}" for number in range(1, count + 1)]
        self.local = folder / "local"
        self.prefix = f"rondo-{os.getpid()}-"
        self.made = []
        self.environment = {
            "OMPI_MCA_plm_rsh_agent": str(folder / "rsh"),
            "PRTE_MCA_plm_ssh_agent": str(folder / "rsh"),
            "RONDO_SSH": str(folder / "rsh"),
        }

    def __enter__(self):
        with contextlib.ExitStack() as undo:
            undo.push(self)
            self.connect()
            undo.pop_all()
        return self

    def __exit__(self, *_):
        for name in self.made:
            for pid in self.processes(name):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            subprocess.run(["ip", "netns", "del", self.prefix + name], check=True)

    def connect(self):
        for name in ["switch", *self.names]:
            subprocess.run(["ip", "netns", "add", self.prefix + name], check=True)
            self.made.append(name)
        self.ip("switch", "link add hub up type bridge")
        table = "127.0.0.1 localhost\n"
        for number, name in enumerate(self.names, 1):
            self.ip("switch", f"link add {name} type veth peer name eth0 netns {self.prefix}{name}")
            self.ip("switch", f"link set {name} master hub up")
            self.ip(name, f"addr add 10.77.0.{number}/24 dev eth0")
            self.ip(name, "link set eth0 up")
            self.ip(name, "link set lo up")
            table += f"10.77.0.{number} {name}\n"
            self.disk(name).mkdir(parents=True)
        self.local.mkdir()
        (self.folder / "hosts").write_text(table)
        # Like ssh, this passes on few variables, and lets a shell split the command.
        self.write_script(
            "rsh",
            'host=$1; shift; exec env -i PATH="$PATH" HOME="$HOME" "$HERE/on" "$host" sh -c "$*"',
        )
        self.write_script(
            "on",
            f"exec ip netns exec {self.prefix}$1 unshare --uts --ipc sh -ec '"
            'hostname "$1"; mount --bind "$0/hosts" /etc/hosts; '
            'mount --bind "$0/disks/$1" "$0/local"; shift; exec "$@"\' "$HERE" "$@"',
        )

    def write_script(self, name, line):
        (self.folder / name).write_text(
            f"#!/bin/sh\nHERE={shlex.quote(str(self.folder))}\n{line}\n"
        )
        (self.folder / name).chmod(0o755)

    def ip(self, name, words):
        subprocess.run(["ip", "-n", self.prefix + name, *words.split()], check=True)

    def on(self, name, *command):
        return [self.folder / "on", name, *command]

    def disk(self, name):
        """What a host sees as `self.local`."""
        return self.folder / "disks" / name

    def processes(self, name):
        listed = subprocess.check_output(["ip", "netns", "pids", self.prefix + name])
        return [int(pid) for pid in listed.split()]

    def sent_bytes(self, name):
        counter = "/sys/class/net/eth0/statistics/tx_bytes"
        return int(subprocess.check_output(self.on(name, "cat", counter)))

    def set_reachable(self, name, is_reachable):
        """Without it, the host's packets vanish, and nobody is told."""
        self.ip("switch", f"link set {name} {'master hub' if is_reachable else 'nomaster'}")


if __name__ == "__main__":
    if len(sys.argv) < 3 or obstacle():
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch, Hosts(Path(scratch), int(sys.argv[1])) as hosts:
        command = hosts.on("n1", *sys.argv[2:])
        sys.exit(subprocess.run(command, env=os.environ | hosts.environment).returncode)
