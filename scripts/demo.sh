#!/usr/bin/env bash
# Shows examples/demo.mlir, then compiles and runs it. `make demo` sets the environment up.
set -euo pipefail
cd "$(dirname "$0")/.."

libraries=$RED_BUILD_DIR/lib/libred_runtime.so
libraries+=,$LLVM/lib/libmlir_runner_utils.so,$LLVM/lib/libmlir_c_runner_utils.so
run=(mlir-runner -O3 -e main -entry-point-result=void "--shared-libs=$libraries")

printf '\n$ cat examples/demo.mlir\n'
cat examples/demo.mlir
printf '\n$ red-opt --red-to-cpu examples/demo.mlir | %s\n' "${run[*]}"
red-opt --red-to-cpu examples/demo.mlir | "${run[@]}"
