"""Several hosts on one machine, as network namespaces on a bridge of their own. It needs root.

    hosts.py [--slow-link] COUNT COMMAND...

runs a command on the first of the hosts n1, n2 and so on, from which mpirun reaches the others.
With --slow-link, the second half of them lie behind 100 Mbit/s with a round trip of 50 ms. That
takes Debian's vde-switch and vde-wirefilter, since not every kernel can delay packets.
"""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def obstacle():
    """Returns the reason why this machine cannot simulate hosts, if there is one."""
    if os.geteuid() != 0:
        return "it needs root"
    if not shutil.which("ip"):
        return "it needs iproute2"
    if subprocess.run(["unshare", "--net", "--mount", "--uts", "true"]).returncode != 0:
        return "root may not make namespaces here"
    return None


class Hosts:
    """Simulated hosts, each with its own name, address, shared memory and disk (`self.local`)."""

    def __init__(self, folder, count, link=None):
        """With a `link`, "fast" or "slow", the second half of the hosts are at another site."""
        self.link = link
        self.relays = []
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
        for relay in self.relays:
            relay.communicate()

    def connect(self):
        for name in ["switch", *self.names]:
            subprocess.run(["ip", "netns", "add", self.prefix + name], check=True)
            self.made.append(name)
        self.ip("switch", "link add hub up type bridge")
        if self.link:
            self.join_sites()
        table = "127.0.0.1 localhost\n"
        for number, name in enumerate(self.names, 1):
            self.ip("switch", f"link add {name} type veth peer name eth0 netns {self.prefix}{name}")
            self.ip("switch", f"link set {name} master {self.bridge_of(name)} up")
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

    def translate_addresses(self, name):
        """Moves a host behind a router that translates its address, and lets no connection in."""
        router = f"router-{name}"
        subprocess.run(["ip", "netns", "add", self.prefix + router], check=True)
        self.made.append(router)
        self.ip(name, f"link set eth0 netns {self.prefix}{router}")
        self.ip(router, f"link add inside type veth peer name eth0 netns {self.prefix}{name}")
        outside = f"10.77.0.{self.names.index(name) + 1}/24"
        for host, device, address in [
            (router, "eth0", outside),
            (router, "inside", "192.168.7.1/24"),
            (name, "eth0", "192.168.7.2/24"),
        ]:
            self.ip(host, f"addr add {address} dev {device}")
            self.ip(host, f"link set {device} up")
        self.ip(name, "route add default via 192.168.7.1")
        rule = "add chain nat out { type nat hook postrouting priority 100; }"
        rules = f"add table nat; {rule}; add rule nat out oifname eth0 masquerade"
        script = f"echo 1 >/proc/sys/net/ipv4/ip_forward && nft '{rules}'"
        subprocess.run(
            ["ip", "netns", "exec", self.prefix + router, "sh", "-c", script], check=True
        )

    def bridge_of(self, name):
        is_far = self.link and name in self.names[len(self.names) // 2 :]
        return "far" if is_far else "hub"

    def join_sites(self):
        """Connects the two sites by a link whose ends are named wan0 and wan1."""
        self.ip("switch", "link add far up type bridge")
        if self.link == "fast":
            self.ip("switch", "link add wan0 type veth peer name wan1")
        for end, bridge in [("wan0", "hub"), ("wan1", "far")]:
            if self.link == "slow":
                self.ip("switch", f"tuntap add {end} mode tap")
                limit = f"tc qdisc add dev {end} root tbf rate 100mbit burst 64kb latency 100ms"
                subprocess.run(self.in_switch(*limit.split()), check=True)
            self.ip("switch", f"link set {end} master {bridge} up")
        if self.link == "slow":
            socket = self.folder / "vde"
            self.folder.mkdir(exist_ok=True)
            self.relay("vde_switch", "--hub", "--tap", "wan0", "--sock", socket)
            for _ in range(500):
                time.sleep(0 if (socket / "ctl").exists() else 0.01)
            self.relay("wirefilter", "-v", f"{socket}:tap://wan1", "-d", "25")

    def in_switch(self, *command):
        return ["ip", "netns", "exec", self.prefix + "switch", *command]

    def relay(self, *command):
        """Starts a process that forwards packets. It ends when its standard input is closed."""
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
        self.relays.append(subprocess.Popen(self.in_switch(*command), **streams))

    def link_bytes(self):
        """Returns the bytes that have crossed the link between the sites, in both directions."""
        counters = [f"/sys/class/net/wan0/statistics/{way}_bytes" for way in ["rx", "tx"]]
        return sum(map(int, subprocess.check_output(self.in_switch("cat", *counters)).split()))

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
        """Returns the folder that a host sees as `self.local`."""
        return self.folder / "disks" / name

    def processes(self, name):
        listed = subprocess.check_output(["ip", "netns", "pids", self.prefix + name])
        return [int(pid) for pid in listed.split()]

    def sent_bytes(self, name):
        counter = "/sys/class/net/eth0/statistics/tx_bytes"
        return int(subprocess.check_output(self.on(name, "cat", counter)))

    def set_reachable(self, name, is_reachable):
        """Connects or disconnects a host or wan0. While it is cut off, its packets are lost."""
        master = f"master {self.bridge_of(name)}" if is_reachable else "nomaster"
        self.ip("switch", f"link set {name} {master}")


if __name__ == "__main__":
    link = "slow" if sys.argv[1:2] == ["--slow-link"] else None
    words = sys.argv[2 if link else 1 :]
    if len(words) < 2 or obstacle():
        sys.exit(__doc__)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Hosts(Path(scratch), int(words[0]), link) as hosts,
    ):
        command = hosts.on("n1", *words[1:])
        sys.exit(subprocess.run(command, env=os.environ | hosts.environment).returncode)
