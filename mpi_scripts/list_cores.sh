#!/usr/bin/env bash
# Prints one line for each core that this process may use, ordered by NUMA node. A line has the number of the
# node, a space, and the core's hardware threads, separated by commas.
set -euo pipefail

allowed=$(awk '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)
lscpu --parse=NODE,SOCKET,CORE,CPU | grep -v '^#' | sort -t, -k1,1n -k2,2n -k3,3n -k4,4n |
  awk -F, -v allowed="$allowed" '
    BEGIN {
      for (r = split(allowed, ranges, ","); r > 0; r--) {
        last = split(ranges[r], ends, "-")
        for (cpu = ends[1] + 0; cpu <= ends[last] + 0; cpu++) is_allowed[cpu] = 1
      }
    }
    $4 in is_allowed {
      if (core == $2 ":" $3) printf ",%s", $4
      else printf "%s%d %s", core == "" ? "" : "\n", $1, $4
      core = $2 ":" $3
    }
    END { print "" }'
