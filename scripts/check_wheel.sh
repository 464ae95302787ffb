#!/usr/bin/env bash
# Install a built wheel outside the checkout, with its declared dependencies alone, and run the
# built-in study. Given a pip target, such as a git URL, install that instead.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

if [ $# -eq 0 ]; then
    "$root/.venv/bin/python" -m build --outdir dist "$root" > build.log
    set -- dist/*.whl
fi
"$root/.venv/bin/python" -m venv env
env/bin/pip install --quiet --constraint "$root/requirements.lock" "$1"
WUGLAB_CACHE=cache env/bin/wuglab run -o results
test -s results/report.html
env/bin/wuglab new study
env/bin/wuglab check study
