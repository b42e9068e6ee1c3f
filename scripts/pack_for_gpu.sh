#!/usr/bin/env bash
# Packs what scripts/check_gpu.sh needs on a machine with a GPU into one archive.
#
#   pack_for_gpu.sh [--build FOLDER] [ARCHIVE]        (build/rondo-gpu.tar.xz by default)
#
# Without --build, it first builds everything in build/. The archive holds the programs, both forms of the
# CUDA module, the tests, the benchmarks, Open MPI's launcher, and the shared libraries of all those. The
# other machine supplies a glibc that is no older than this one, the NVIDIA driver, cuBLAS, NCCL and Python.
set -euo pipefail
root=$(dirname "$(dirname "$(realpath "$0")")")

refuse() {
  echo "$*" >&2
  exit 2
}

build=
if [[ ${1:-} == --build && $# -ge 2 ]]; then build=$2 && shift 2; fi
[[ $# -le 1 && ${1:-} != -* ]] || refuse "usage: $0 [--build FOLDER] [ARCHIVE]"
if [[ -z $build ]]; then build=$root/build && "$root/scripts/build.sh" all cuda; fi
archive=${1:-$build/rondo-gpu.tar.xz}

built=(rondo modules/librondo_cuda.so tests/{local_tests,mpi_tests,host_launcher/librondo_cuda.so})
for file in "${built[@]}"; do
  [[ -f $build/$file ]] || refuse "There is no $build/$file; build everything, with nvcc on the PATH."
done
[[ $(mpirun --version) == *'(Open MPI) 4.'* ]] || refuse "Only Open MPI 4 can be packed."
command -v patchelf >/dev/null || "$root/scripts/install_packages.sh" patchelf

scratch=$(mktemp -d)
trap 'rm -rf "$scratch" "$archive.partial"' EXIT
packed=$scratch/rondo-gpu
mkdir -p "$packed"/{bin,lib,openmpi/empty}

# These libraries belong to glibc, the driver or CUDA, so they must be the other machine's own.
theirs='^(ld-linux|lib(c|m|mvec|dl|rt|pthread|resolv|util|nccl)\.so|lib(cuda|cublas|nv))'

# Copies the program or library $1 to the path $2 in the archive, and the libraries that it needs to lib/.
# Each copy finds those by a relative search path. LD_LIBRARY_PATH would impose them on Python too.
add_binary() {
  local copy=$packed/$2 name path
  install -D --strip "$1" "$copy"
  patchelf --set-rpath "\$ORIGIN/$(realpath --relative-to "${copy%/*}" "$packed/lib")" "$copy"
  while read -r name _ path _; do
    [[ ! $name =~ $theirs && ! -e $packed/lib/$name ]] || continue
    [[ -f $path ]] || refuse "$1 needs $name, which is not on this machine."
    add_binary "$path" "lib/$name"
  done < <(ldd "$1" | grep ' => ')
}

for file in "${built[@]}"; do add_binary "$build/$file" "build/$file"; done

# These plugins suffice for several ranks on one machine, which talk through shared memory.
plugins=(
  allocator_{basic,bucket} bml_r2 btl_{self,vader} coll_{basic,inter,libnbc,self,tuned}
  errmgr_default_{app,hnp} ess_{hnp,pmi} grpcomm_direct iof_hnp odls_default oob_tcp osc_sm plm_isolated
  pmix_ext3x pml_ob1 reachable_weighted regx_fwd rmaps_round_robin rml_oob routed_{direct,radix} rtc_hwloc
  schizo_{ompi,orte} shmem_mmap state_{app,hnp}
)
open_mpi_path() { ompi_info --parsable --path "$1" | cut -d: -f3-; }
plugin_folder=$(open_mpi_path pkglibdir)
for name in "${plugins[@]}"; do add_binary "$plugin_folder/mca_$name.so" "openmpi/plugins/mca_$name.so"; done
add_binary "$(command -v mpirun)" openmpi/orterun
install -D -m 644 -t "$packed/openmpi/help" "$(open_mpi_path pkgdatadir)"/help-*.txt
cat >"$packed/bin/mpirun" <<'END'
#!/bin/sh
# Runs the packed Open MPI from wherever the archive was unpacked.
home=$(dirname "$(dirname "$(realpath "$0")")")/openmpi
export OPAL_PKGLIBDIR="$home/plugins" OPAL_PKGDATADIR="$home/help" OPAL_SYSCONFDIR="$home"
# PMIx needs no plugin, and must not load those of another version.
export PMIX_MCA_mca_base_component_path="$home/empty" PMIX_MCA_pcompress_base_silence_warning=1
# Containers often forbid one process to read another's memory.
export OMPI_MCA_btl_vader_single_copy_mechanism=none
exec "$home/orterun" "$@"
END
chmod +x "$packed/bin/mpirun"

sources=(pyproject.toml scripts/check_gpu.sh mpi_scripts benchmarks tests/{conftest.py,cuda,cli/{harness,graphs}.py})
tar -C "$root" --exclude __pycache__ -c "${sources[@]}" | tar -C "$packed" -x
tar -C "$scratch" --owner 0 --group 0 -c rondo-gpu | xz -2 --threads 0 >"$archive.partial"
mv "$archive.partial" "$archive"
echo "$archive has $(du --apparent-size -m "$archive" | cut -f1) MiB. On the machine with the GPU, run:"
echo "    tar -xf ${archive##*/} && rondo-gpu/scripts/check_gpu.sh"
