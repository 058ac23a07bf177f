#!/bin/sh
# Usage: announce.sh PART COMMAND...
# pip hides a build's output, so this tells the terminal, if there is one, which part is being compiled.
{ printf '\rtilesim: compiling %s\033[K\n' "$1" >/dev/tty; } 2>/dev/null || true
shift
exec "$@"
