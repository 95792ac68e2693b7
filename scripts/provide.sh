#!/usr/bin/env bash
# Finds or installs tools, and records where they are in environment.sh in the build folder.
#
#   provide.sh [compiler] [linters] [sanitizers] [opencl] [aarch64] [cuda] [bundle_python]
#              [python GROUP]...
#
# System tools come from apt if we are root and it has MLIR 22, else from conda-forge.
# GROUP names a file in requirements/, which goes into a virtual environment.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
build=${RED_BUILD_DIR:-$root/build}
conda_prefix=$build/toolchain
apt_prefix=${RED_APT_PREFIX:-/usr/lib/llvm-22}
mkdir -p "$build"

fail() {
  echo "error: $*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

is_mlir() { grep -qs 'PACKAGE_VERSION "22\.1\.' "$1/MLIRConfigVersion.cmake"; }

if [[ -n ${MLIR_DIR:-} ]]; then
  is_mlir "$MLIR_DIR" || fail "expected MLIR 22.1 in MLIR_DIR, found none in $MLIR_DIR"
fi

# Sets mlir_dir, llvm_prefix and PATH from what is installed now.
locate() {
  mlir_dir=
  for folder in "${MLIR_DIR:-}" {"$conda_prefix","$apt_prefix","${CONDA_PREFIX:-}"}/lib/cmake/mlir; do
    if [[ -z $mlir_dir ]] && is_mlir "$folder"; then mlir_dir=$folder; fi
  done
  llvm_prefix=$apt_prefix
  if [[ -n $mlir_dir ]]; then llvm_prefix=$(cd "$mlir_dir/../../.." && pwd); fi
  tool_path=$llvm_prefix/bin:$llvm_prefix/libexec/llvm:$conda_prefix/bin:$apt_prefix/bin
  PATH=$tool_path:$PATH
}

find_conda() { command -v micromamba mamba conda | head -n 1 || true; }

can_use_apt() {
  [[ $(id -u) == 0 ]] && has apt-get || return 1
  apt-get update -qq || true
  apt-cache show libmlir-22-dev >/dev/null 2>&1
}

# need CHECK APT_PACKAGES CONDA_PACKAGES
need() {
  if ! eval "$1" >/dev/null 2>&1; then
    read -ra more <<<"$2" && from_apt+=("${more[@]}")
    read -ra more <<<"$3" && from_conda+=("${more[@]}")
  fi
}

install_from_apt() {
  echo "Installing from apt: $*"
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

install_needed() {
  ((${#from_apt[@]})) || return 0
  if [[ ! -d $conda_prefix/conda-meta ]] && can_use_apt; then
    install_from_apt "${from_apt[@]}"
  else
    local client action=create
    client=$(find_conda)
    [[ -n $client ]] || fail "missing: ${from_conda[*]}. Install micromamba, mamba or conda" \
      "and run this again; or, where apt has them, install: ${from_apt[*]}"
    [[ ! -d $conda_prefix/conda-meta ]] || action=install
    echo "Installing from conda-forge into $conda_prefix: ${from_conda[*]}"
    "$client" "$action" -y -p "$conda_prefix" --override-channels -c conda-forge "${from_conda[@]}"
  fi
  from_apt=() from_conda=()
  locate
}

need_compiler() {
  # conda-forge's MLIR needs a newer C++ library than many systems have.
  need '[[ -n $mlir_dir ]] && has mlir-tblgen && has mlir-runner && has FileCheck' \
    "libmlir-22-dev mlir-22-tools llvm-22-dev llvm-22-tools clang-22 zlib1g-dev libzstd-dev" \
    "mlir=22.1 llvmdev=22.1 zlib cxx-compiler"
  # Linking LLVM statically, as Python's module does, takes GNU ld minutes.
  need 'has ld.lld' lld-22 lld=22.1
  need 'has "${CXX:-c++}" || has clang++' g++ cxx-compiler
  need 'has cmake' cmake cmake
  need 'has ninja' ninja-build ninja
  need '[[ -d /usr/include/gtest && ! -d $conda_prefix/conda-meta || -d $conda_prefix/include/gtest ]]' \
    libgtest-dev gtest
}

need_linters() {
  need 'clang-format --version | grep "version 22\."' clang-format-22 clang-format=22.1
  need 'clang-tidy --version | grep "version 22\."' clang-tidy-22 clang-tools=22.1
  # For the plugin that scripts/lint.py loads into clang-tidy.
  need '[[ -d $(dirname "$(realpath "$(command -v clang-tidy)")")/../include/clang/AST ]]' \
    "libclang-22-dev llvm-22-dev" "clangdev=22.1"
}

# Clang's runtimes are a package of their own. GCC's come with it.
need_sanitizers() {
  need '[[ ! -x $llvm_prefix/bin/clang++ ]] ||
    find "$("$llvm_prefix/bin/clang++" -print-resource-dir)/" -name "libclang_rt.tsan*" | grep .' \
    libclang-rt-22-dev compiler-rt=22.1
}

# To run AArch64 code in the tests, which skip it where apt cannot provide these.
install_aarch64() {
  if [[ $(uname -m) == aarch64 ]] || { has qemu-aarch64 && has aarch64-linux-gnu-g++; }; then
    return
  elif can_use_apt; then
    install_from_apt qemu-user g++-aarch64-linux-gnu
  else
    echo "No qemu-user or g++-aarch64-linux-gnu: going on without running AArch64 code."
  fi
}

# A driver for the CPU, and a simulator that finds races. The tests skip OpenCL without them.
install_opencl() {
  if has oclgrind && [[ -f /etc/OpenCL/vendors/pocl.icd && -f /usr/include/CL/cl.h ]]; then
    return
  elif can_use_apt; then
    install_from_apt pocl-opencl-icd ocl-icd-libopencl1 oclgrind opencl-c-headers
  else
    echo "No pocl-opencl-icd, oclgrind or opencl-c-headers: going on without running OpenCL."
  fi
}

# The toolkit is optional: without it, kernels are still emulated and compiled to PTX.
install_cuda() {
  local client
  client=$(find_conda)
  if [[ -n ${CUDA_HOME:-} || -x /usr/local/cuda/bin/ptxas || -x $build/cuda/bin/ptxas ]] || has ptxas; then
    return
  elif [[ -z $client ]]; then
    echo "No CUDA Toolkit, and no micromamba, mamba or conda to get one: going on without ptxas."
    return
  fi
  local packages=(cuda-nvcc-tools cuda-nvvm-tools cuda-cudart-dev "cuda-version>=12.8")
  echo "Installing from conda-forge into $build/cuda: ${packages[*]}"
  "$client" create -y -q -p "$build/cuda" --override-channels -c conda-forge "${packages[@]}" ||
    echo "That failed: going on without ptxas."
}

# The Python that the GPU bundle is for, with what it takes to build a module for it.
install_bundle_python() {
  local python=python3.12 client
  [[ ! -f $build/bundle-venv/installed ]] || return 0
  if ! "$python" -c "import ensurepip" 2>/dev/null; then
    client=$(find_conda)
    [[ -n $client ]] || fail "expected $python, or micromamba, mamba or conda to get it"
    echo "Installing from conda-forge into $build/bundle-python: python=3.12"
    "$client" create -y -q -p "$build/bundle-python" --override-channels -c conda-forge python=3.12
    python=$build/bundle-python/bin/python
  fi
  "$python" -m venv "$build/bundle-venv"
  "$build/bundle-venv/bin/pip" install -q --disable-pip-version-check -r "$root/requirements/harness.txt"
  touch "$build/bundle-venv/installed"
}

install_python_group() {
  local requirements=$root/requirements/$1.txt stamp=$build/venv/$1.installed
  if [[ ! -x $build/venv/bin/pip ]]; then
    need 'python3 -c "import ensurepip, os, sys, sysconfig
header = sysconfig.get_path(\"include\") + \"/Python.h\"
sys.exit(sys.version_info < (3, 10) or not os.path.exists(header))"' \
      "python3 python3-dev python3-venv" "python>=3.10"
    install_needed
    python3 -m venv "$build/venv"
    "$build/venv/bin/pip" install -q --disable-pip-version-check "pip>=23.1"
  fi
  if ! cat "$root"/requirements/*.txt | cmp -s - "$stamp"; then
    echo "Installing from PyPI into $build/venv: $(grep -v '^[#-]' "$requirements" | xargs)"
    "$build/venv/bin/pip" install -q --disable-pip-version-check -r "$requirements"
    # So `import red` finds the package that the build makes.
    for packages in "$build"/venv/lib/python*/site-packages; do
      echo "$build/python" >"$packages/red.pth"
    done
    cat "$root"/requirements/*.txt >"$stamp"
  fi
}

from_apt=() from_conda=()
locate
while (($#)); do
  case $1 in
    compiler | linters | sanitizers)
      "need_$1"
      install_needed
      ;;
    opencl | aarch64 | cuda | bundle_python) "install_$1" ;;
    python) shift && install_python_group "$1" ;;
    *) fail "expected compiler, linters, sanitizers, opencl, aarch64, cuda, bundle_python or python, found $1" ;;
  esac
  shift
done

# record NAME VALUE
record() { echo "export $1=${2@Q}"; }

{
  echo "$(record PATH "$build/venv/bin:$build/bin:$tool_path"):\"\$PATH\""
  record MLIR_DIR "$mlir_dir"
  record LLVM "$llvm_prefix"
  record CMAKE_PREFIX_PATH "$llvm_prefix:$conda_prefix:$apt_prefix"
  if [[ -z ${CUDA_HOME:-} && -x $build/cuda/bin/ptxas ]]; then
    record CUDA_HOME "$build/cuda"
  fi
  # Clang builds this project faster.
  if [[ -z ${CXX:-} && -x $llvm_prefix/bin/clang++ ]]; then
    record CC "$llvm_prefix/bin/clang"
    record CXX "$llvm_prefix/bin/clang++"
  fi
} >"$build/environment.sh.$$"
# A build that runs meanwhile must never read half of the file.
mv "$build/environment.sh.$$" "$build/environment.sh"
