#!/usr/bin/env bash
# The real program with every GPU hidden: its statuses, its messages, and that it writes nothing.
set -euo pipefail
probe=$1
export CUDA_VISIBLE_DEVICES=-1
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cd "$folder"

expect() {
  local wanted=$1 message=$2 status=0 output
  shift 2
  output=$("$probe" "$@" 2>&1) || status=$?
  if [[ $status != "$wanted" || $output != *"$message"* ]]; then
    echo "tilesim-probe $*: expected status $wanted and '$message', got $status and: $output"
    exit 1
  fi
}

printf 'op,m,n,k\ngemm,1,2,3\n' >good.csv
printf 'op,m,n,k\ngemm,1,2,x\n' >bad.csv
echo precious >old.csv
before=$(cksum ./*)

expect 0 --self-test --help
expect 1 "no GPU" --out new.csv
expect 1 "no GPU" --out new.csv --shapes good.csv --hardware h100
expect 1 "no GPU" --out old.csv --overwrite
expect 1 "no GPU" --out old.csv --resume
expect 1 "no GPU" --describe --out new.toml
expect 1 "no GPU" --self-test
expect 1 "no GPU" --once
expect 2 "unknown argument" --fast
expect 2 "bad.csv:2" --out new.csv --shapes bad.csv
expect 2 "cannot read" --out new.csv --shapes missing.csv
expect 2 "old.csv exists" --out old.csv
expect 2 "same file" --out good.csv --shapes ./good.csv --overwrite
expect 2 "does not exist" --out nowhere/new.csv
expect 2 "no hardware file" --out new.csv --hardware missing.toml

[[ $(cksum ./*) == "$before" ]] || { echo "files were written or changed"; exit 1; }
