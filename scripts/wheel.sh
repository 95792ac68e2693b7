#!/usr/bin/env bash
# Packs what `make build` has compiled, with the oldest manylinux tag that is true of it.
set -euo pipefail
cd "$(dirname "$0")/.."

folder=$RED_BUILD_DIR/wheel
rm -rf "$folder"
pip wheel --no-deps --disable-pip-version-check -w "$folder" \
  -Ccmake.source-dir=cmake/wheel -Cbuild.targets=all .
# The wheel needs no library to be copied in, so only its tag has to change.
tag=$(auditwheel show "$folder"/*.whl | tr '\n' ' ' | grep -oP 'following platform tag: "\K[^"]+')
wheel tags --remove --platform-tag "$tag" "$folder"/*.whl
