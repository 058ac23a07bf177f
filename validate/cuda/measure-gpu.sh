#!/usr/bin/env bash
# Takes every measurement of one GPU in under eight minutes, with no network and no tilesim.
set -uo pipefail

usage() {
  cat <<'USAGE'
usage: measure-gpu.sh FOLDER [DEVICE]

Builds the probe, measures GPU number DEVICE (default 0), and leaves the results in FOLDER, which must be new
or empty. It uses CMake, the CUDA Toolkit, PyTorch and Nsight Compute, and does what it can without any of them.
Then, on any machine: tilesim validate FOLDER --report gpu.html

PYTHON names the Python that has PyTorch (default python3). TIME_LIMIT is in seconds (default 465).
Exit status: 0 if every part worked, 1 if one did not, 2 for bad input.
USAGE
}

refuse() { echo "measure-gpu.sh: $*" >&2 && exit 2; }

[[ ${1:-} != -h && ${1:-} != --help ]] || { usage && exit; }
[[ $# == [12] && $1 != -* ]] || { usage >&2 && exit 2; }
device=${2:-0}
limit=${TIME_LIMIT:-465}
[[ $device =~ ^(0|[1-9][0-9]{0,3})$ ]] || refuse "DEVICE is $device; expected a GPU's number, from 0"
[[ $limit =~ ^[1-9][0-9]{0,5}$ ]] || refuse "TIME_LIMIT is $limit; expected whole seconds"
sources=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
python=${PYTHON:-python3}
[[ $python != */* ]] || python=$(realpath --no-symlinks "$python")
{ mkdir -p "$1" && cd "$1" && [[ -w . ]]; } || refuse "cannot write in $1"
[[ -z $(ls -A) ]] || refuse "$1 is not empty; name a new folder"

work=$(mktemp -d) || exit 1
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT
probe=$work/build/tilesim-probe
# CUDA then numbers the GPUs as nvidia-smi does, and ncu writes no decimal commas.
export CUDA_DEVICE_ORDER=PCI_BUS_ID LC_ALL=C
PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin

say() { echo "$*" | tee -a log.txt; }

# The seconds that each part is expected to take. Time that one leaves over is shared among the rest.
declare -A expected=([self-test]=25 [describe]=20 [traffic]=25 [counters]=30 [probe]=160 [torch]=150)
outcomes=()
failures=0

conclude() {
  outcomes+=("$1: $2")
  [[ $2 == done* ]] || failures=$((failures + 1))
  unset "expected[$1]"
}

# Without a probe little else can run, so the build may take as much as half the time.
allowance() {
  local left=$((limit - SECONDS)) total=0 seconds
  for seconds in "${expected[@]}"; do total=$((total + seconds)); done
  if [[ $1 == build ]]; then seconds=$((left / 2)); else seconds=$((left * ${expected[$1]} / total)); fi
  echo $((seconds > 1 ? seconds : 1))
}

# part NAME COMMAND...
part() {
  local name=$1 start=$SECONDS seconds status
  shift
  seconds=$(allowance "$name")
  say "== $name, for at most $seconds s"
  # timeout ends the command's children too by giving them a group of their own, which Ctrl-C then misses.
  timeout --kill-after=2 "$seconds" "$@" </dev/null > >(tee -a log.txt) 2>&1 &
  trap 'kill "$running"; exit 130' INT TERM
  running=$!
  wait "$running"
  status=$?
  case $status in
    0) conclude "$name" "done in $((SECONDS - start)) s" ;;
    124 | 137) conclude "$name" "stopped at its limit of $seconds s; any rows that it finished are kept" ;;
    *) conclude "$name" "failed with status $status; log.txt has the cause" ;;
  esac
}

probe_part() {
  if [[ -x $probe ]]; then part "$1" "$probe" --device "$device" "${@:2}"; else conclude "$1" "not run: there is no probe"; fi
}

# PyTorch's wheels bring cuDNN and NCCL, which the toolkit lacks.
wheel_folder() { "$python" -c "import nvidia.$1 as package; print(list(package.__path__)[0])" 2>/dev/null; }

build() {
  local visible capability
  if ! command -v "${CUDACXX:-nvcc}" >/dev/null || ! command -v cmake >/dev/null; then
    conclude build "not run: it needs cmake and nvcc on PATH. PyTorch's part needs neither"
    return
  fi
  IFS=, read -ra visible <<<"${CUDA_VISIBLE_DEVICES:-}"
  capability=$(timeout 10 nvidia-smi --id="${visible[device]:-$device}" --query-gpu=compute_cap --format=csv,noheader)
  if [[ ! $capability =~ ^[0-9]+\.[0-9]$ ]]; then
    say "nvidia-smi does not name the GPU's architecture, so its driver will compile the probe's PTX"
    capability=8.0
  fi
  # shellcheck disable=SC2016 # the inner shell expands these
  part build sh -c 'cmake -B "$0" "$@" && cmake --build "$0" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"' \
    "$work/build" -S "$sources" -DCMAKE_RULE_MESSAGES=OFF -DTILESIM_PROBE_ARCHITECTURES="${capability/./}" \
    -DCUDNN_ROOT="${CUDNN_ROOT:-$(wheel_folder cudnn)}" -DNCCL_ROOT="${NCCL_ROOT:-$(wheel_folder nccl)}"
}

has_rows() { [[ -f $1 && $(wc -l <"$1") -gt 1 ]]; }

counters() {
  if ! command -v ncu >/dev/null; then
    conclude counters "not run: ncu is not on PATH. Times and energy do not need it"
    return
  elif ! has_rows traffic.csv; then
    conclude counters "not run: there are no timed rows to count"
    return
  fi
  # Every GPU has these two metrics. ncu leaves the caches and clocks as the probe's own calls put them.
  part counters ncu --cache-control none --replay-mode application --clock-control none --profile-from-start off \
    --nvtx --csv --print-units base --print-kernel-base function --log-file traffic.ncu.csv \
    --metrics dram__bytes.sum,lts__t_sectors_srcunit_tex.sum \
    "$probe" --device "$device" --once --steady --shapes traffic.csv
  grep -qs '"dram__bytes.sum"' traffic.ncu.csv && return
  [[ ${outcomes[-1]} != *done* ]] || failures=$((failures + 1))
  outcomes[-1]="counters: ncu counted nothing; log.txt has the cause. Times and energy do not need it"
  if grep -qs ERR_NVGPUCTRPERM traffic.ncu.csv; then
    outcomes[-1]="counters: this user may not read the GPU's counters; root may. Times and energy do not need them"
  fi
  [[ ! -f traffic.ncu.csv ]] || { cat traffic.ncu.csv >>log.txt && rm traffic.ncu.csv; }
}

say "$(date -u '+%F %T') UTC, device $device"
build
probe_part self-test --self-test
probe_part describe --describe --out gpu.toml

hardware=()
if [[ -s gpu.toml ]]; then
  preset=$(sed -n 's/^# This product has a preset: //p' gpu.toml)
  hardware=(--hardware "${preset:-gpu.toml}")
fi
probe_part traffic --out traffic.csv --shapes "$sources/traffic.csv" "${hardware[@]}"
counters
probe_part probe --out probe.csv "${hardware[@]}"
part torch "$python" "$sources/../../frontend/python/tilesim/_measure_torch.py" --device "$device" \
  --out torch.csv "${hardware[@]}"

for file in traffic.csv probe.csv torch.csv; do has_rows $file || rm -f $file; done
say "== after $SECONDS s"
for outcome in "${outcomes[@]}"; do say "$outcome"; done
if compgen -G '*.csv' >/dev/null; then say "Now, on any machine: tilesim validate $1 --report gpu.html"; fi
((failures == 0))
