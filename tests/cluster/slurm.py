"""A private Slurm on the hosts of hosts.py, with its own munge."""

import os
import shutil
import stat
import subprocess

from harness import ENVIRONMENT, PROGRAM, wait_for

PROGRAMS = ["slurmctld", "slurmd", "sbatch", "munged"]

# A job in `urgent` pre-empts one in `low`. The short times let it start again in seconds.
CONFIGURATION = """
ClusterName=test
SlurmctldHost=n1
SlurmUser=root
AuthInfo=socket={folder}/munge.sock,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
TmpFS={folder}/%n/tmp
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
MailProg=/bin/true
ReturnToService=2
GresTypes=gpu
NodeName=n[1-2] CPUs=4 Gres=gpu:4
PartitionName=low Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=off
"""


def missing_programs():
    return [name for name in PROGRAMS if not shutil.which(name)]


class Slurm:
    """A Slurm cluster whose daemons run inside the simulated hosts, and end with them."""

    def __init__(self, hosts):
        self.hosts = hosts
        folder = hosts.folder / "slurm"
        for name in ["state", "n1/tmp", "n2/tmp"]:
            (folder / name).mkdir(parents=True)
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        # Slurm hands out these copies of /dev/null as if they were GPUs.
        for number in range(4):
            os.mknod(folder / f"gpu{number}", stat.S_IFCHR, os.stat(os.devnull).st_rdev)
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-3]\n")
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        self.environment = {k: v for k, v in ENVIRONMENT.items() if not k.startswith("SLURM")}
        self.environment |= {"SLURM_CONF": str(folder / "slurm.conf"), "RONDO_PROGRAM": PROGRAM}

        files = {"key-file": "key", "socket": "sock", "pid-file": "pid", "seed-file": "seed"}
        munge = [f"--{flag}={folder}/munge.{suffix}" for flag, suffix in files.items()]
        self.start("n1", "munged", "--foreground", "--force", *munge)
        wait_for((folder / "munge.sock").exists)
        self.start("n1", "slurmctld", "-D", "-c")
        for name in hosts.names:
            self.start(name, "slurmd", "-D", "-c")
        wait_for(lambda: self.run("sinfo", "-h", "-p", "low", "-o", "%D %t") == "2 idle")

    def start(self, host, *command):
        with open(self.hosts.folder / f"slurm/{host}-{command[0]}.log", "w") as log:
            subprocess.Popen(
                self.hosts.on(host, *command),
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def run(self, *command, cwd=None, env=None):
        return subprocess.check_output(
            self.hosts.on("n1", *command),
            cwd=cwd or self.hosts.folder,
            env=self.environment | (env or {}),
            text=True,
            timeout=60,
        ).strip()

    def submit(self, *arguments, **options):
        return self.run("sbatch", "--parsable", *arguments, **options)

    def state(self, job):
        return self.run("squeue", "-h", "--states=all", "-j", job, "-o", "%T")

    def wait_for_state(self, job, *states):
        wait_for(lambda: self.state(job) in states, interval=0.2)
