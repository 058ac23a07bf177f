#!/usr/bin/env bash
# For each architecture, every GEMM and attention kernel in the binary must use the tensor cores, ldmatrix and
# asynchronous copies. Usage: instructions.sh PROBE TOOLKIT_BIN VENV ARCHITECTURE...
set -euo pipefail
probe=$1
shopt -s nullglob
for folder in "$2" "$3"/lib/python*/site-packages/nvidia/*/bin; do PATH=$PATH:$folder; done
shift 3
for tool in cuobjdump nvdisasm; do
  command -v $tool >/dev/null || { echo "skipped: $tool was not found; see requirements.txt"; exit 77; }
done

folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cd "$folder"
cuobjdump --extract-elf all "$probe" >/dev/null

for architecture in "$@"; do
  for cubin in ./*".sm_$architecture.cubin"; do
    if grep -qE 'gemm_kernel|attention_kernel' "$cubin"; then nvdisasm --print-code "$cubin"; fi
  done | awk -v sm="sm_$architecture" '
    /^\.text\./ {
      name = $1
      if (name ~ /gemm_kernel/) { gemms++; matrix[name] = 1 }
      if (name ~ /attention_kernel/) { attentions++; matrix[name] = 1 }
    }
    / HMMA\.16816\.F32/ { mma[name] = 1 }
    / LDSM/ { fragments[name] = 1 }
    / LDGSTS/ { copies[name] = 1 }
    END {
      for (name in matrix) {
        if (!(name in mma && name in fragments && name in copies)) {
          print sm ": no HMMA, LDSM or LDGSTS in " name
          bad = 1
        }
      }
      print sm ": " gemms + 0 " GEMM and " attentions + 0 " attention kernels"
      exit bad || !gemms || !attentions
    }'
done
