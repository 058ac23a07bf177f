#!/bin/sh
# Usage: tests/fuzz/run.sh [SECONDS [TARGET...]]
# Builds the fuzzer in build-fuzz/ with Clang, and runs each target for that long (default 30) on one core.
# Findings are left in build-fuzz/findings/.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$here/../.." && pwd)
build=$root/build-fuzz
seconds=${1:-30}
[ $# -eq 0 ] || shift
if [ $# -eq 0 ]; then
  for folder in "$here"/cases/*; do set -- "$@" "${folder##*/}"; done
fi

cmake -S "$root" -B "$build" -DCMAKE_CXX_COMPILER="${CXX:-clang++}" -DTILESIM_FUZZ=ON -DTILESIM_SANITIZE=address \
  -DCMAKE_CXX_FLAGS=-fsanitize=fuzzer-no-link -DCMAKE_CXX_FLAGS_RELEASE=-O1 \
  -DTILESIM_BUILD_PROBE=OFF -DTILESIM_BUILD_PYTHON=OFF >/dev/null
cmake --build "$build" --target fuzz --parallel "${JOBS:-$(nproc)}"

# The presets and examples join the cases as seeds.
presets() {
  case $1 in
    hardware) echo hw_models/devices/presets/* hw_models/devices/architectures/* examples/hardware/* ;;
    system) echo hw_models/devices/systems/* ;;
    profile) echo hw_models/devices/profiles/* ;;
    model) echo workloads/models/presets/* ;;
    stack) echo workloads/stack/presets/* ;;
    study) echo examples/*.toml ;;
    workload) echo examples/workloads/* ;;
  esac
}

status=0
mkdir -p "$build/findings" "$build/empty"
for target; do
  corpus=$build/corpus/$target
  log=$build/$target.log
  mkdir -p "$corpus"
  (cd "$root" && for file in $(presets "$target"); do cp "$file" "$corpus"; done)
  # Inputs may name files, so it runs where there are none.
  verdict="no finding"
  if ! (cd "$build/empty" && TILESIM_FUZZ_TARGET=$target HF_HUB_CACHE=. "$build/tests/fuzz/fuzz" \
    -max_total_time="$seconds" -max_len=4096 -timeout=20 -dict="$here/words.dict" -print_final_stats=1 \
    -artifact_prefix="$build/findings/$target-" "$corpus" "$here/cases/$target" </dev/null >"$log" 2>&1); then
    verdict="FINDING: see $log"
    status=1
  fi
  echo "$target: $(sed -n 's/^stat::number_of_executed_units: *//p' "$log") inputs, $verdict"
done
exit $status
