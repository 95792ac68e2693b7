#!/usr/bin/env bash
# Tests the package with the oldest release of each framework that pyproject.toml declares.
#
#   test_oldest.sh FRAMEWORK... [-- PYTEST_FLAGS]
#
# FRAMEWORK is dask, jax, torch or xarray. Each gets a virtual environment in oldest/ in the build folder,
# so that none of them limits the versions that another may have.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
build=${RED_BUILD_DIR:-$root/build}
cd "$root"

# The tests of each framework, and the packages that those import beside it.
declare -A tests=(
  [dask]="test/Python/test_fuse_dask.py test/Python/test_dask.py"
  [jax]="test/Python/test_red_jax*.py"
  [torch]="test/Python/test_torch.py test/Python/test_red_torch*.py"
  [xarray]="test/Python/test_xarray.py"
)
declare -A others=(
  [dask]="xarray" [jax]="" [torch]="expecttest hypothesis" [xarray]="dask[array,distributed] hypothesis"
)

frameworks=()
while (($#)) && [[ $1 != -- ]]; do
  if [[ -z ${tests[$1]:-} ]]; then
    echo "error: expected dask, jax, torch or xarray, found $1" >&2
    exit 1
  fi
  frameworks+=("$1")
  shift
done

status=0
for framework in "${frameworks[@]}"; do
  # This turns the line `jax = ["jax>=1.2"]` into jax==1.2.
  oldest=$(sed -n "s/^$framework = \[\"\(.*\)>=\(.*\)\"\]$/\1==\2/p" pyproject.toml)
  venv=$build/oldest/$framework
  echo "Installing from PyPI into $venv: ${oldest:?}"
  # The package's native module was built for this Python.
  [[ -x $venv/bin/pip ]] || "$build/venv/bin/python" -m venv "$venv"
  "$venv/bin/pip" install -q --disable-pip-version-check --no-compile -r requirements/harness.txt \
    pytest "$oldest" ${others[$framework]}
  PYTHONPATH=$build/python "$venv/bin/python" -m pytest -q ${tests[$framework]} "${@:2}" || status=1
done
exit $status
