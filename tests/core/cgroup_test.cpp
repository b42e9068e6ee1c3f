// Tests the search for cgroup limits, on folders that imitate /proc and /sys/fs/cgroup.
#include "core/cgroup.hpp"

#include <fstream>
#include <string>

#include <unistd.h>

#include "support/catch.hpp"

namespace rondo::test {
namespace {

/// A folder that stands for the root of a machine's file system.
class Machine {
 public:
  Machine(const std::string& memberships, const std::string& mounts) {
    write("proc/self/cgroup", memberships);
    write("proc/self/mountinfo",
          "22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n" + mounts);
  }
  ~Machine() { std::filesystem::remove_all(root_); }

  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text << '\n';
  }
  /// These return 0 if there is no limit.
  double bytes() const { return cgroup::memory_limit(root_).value_or(cgroup::Limit{}).amount; }
  double cores() const { return cgroup::cpu_limit(root_).value_or(cgroup::Limit{}).amount; }

 private:
  std::filesystem::path root_ =
      std::filesystem::temp_directory_path() / ("rondo-cgroups-" + std::to_string(getpid()));
};

}  // namespace

TEST_CASE("the lowest limit of a cgroup and its ancestors counts, in version 2", "[core]") {
  const Machine machine("0::/slurm/job_7/step_0",
                        "30 22 0:26 / /my\\040groups rw shared:4 - cgroup2 cgroup2 rw,nsdelegate");
  machine.write("my groups/slurm/job_7/step_0/memory.max", "max");
  machine.write("my groups/slurm/job_7/step_0/cpu.max", "max 100000");
  machine.write("my groups/slurm/job_8/memory.max", "5");
  CHECK(machine.bytes() == 0);
  CHECK(machine.cores() == 0);
  machine.write("my groups/slurm/memory.max", "9000000000");
  machine.write("my groups/slurm/job_7/memory.max", "8000000001");
  machine.write("my groups/slurm/cpu.max", "250000 100000");
  machine.write("my groups/slurm/job_7/cpu.max", "200000 50000");
  CHECK(machine.bytes() == 8000000001);
  CHECK(machine.cores() == 2.5);
}

TEST_CASE("version 1 has a hierarchy for each controller", "[core]") {
  const Machine machine("5:cpuset:/other\n4:memory:/job/step\n3:cpu,cpuacct:/user\n0::/",
                        "30 22 0:26 / /cg/unified rw - cgroup2 cgroup2 rw\n"
                        "31 22 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
                        "32 22 0:28 / /cg/memory rw - cgroup cgroup rw,memory\n"
                        "33 22 0:29 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct");
  machine.write("cg/memory/job/step/memory.limit_in_bytes", "9223372036854771712");
  machine.write("cg/cpu,cpuacct/user/cpu.cfs_quota_us", "-1");
  machine.write("cg/cpu,cpuacct/user/cpu.cfs_period_us", "100000");
  CHECK(machine.bytes() == 0);
  CHECK(machine.cores() == 0);
  machine.write("cg/memory/job/memory.limit_in_bytes", "4096");
  machine.write("cg/cpu,cpuacct/user/cpu.cfs_quota_us", "300000");
  CHECK(machine.bytes() == 4096);
  CHECK(machine.cores() == 3);
}

TEST_CASE("a container mounts its own cgroup, and may inherit a limit from above", "[core]") {
  const Machine machine("4:memory:/pods/a/b", "32 22 0:28 /pods/a/b /cg ro - cgroup cgroup memory");
  machine.write("cg/memory.limit_in_bytes", "8192");
  CHECK(machine.bytes() == 8192);
  machine.write("cg/memory.stat", "cache 1\nhierarchical_memory_limit 4096\ntotal_cache 1");
  CHECK(machine.bytes() == 4096);
  CHECK(machine.cores() == 0);
}

}  // namespace rondo::test
