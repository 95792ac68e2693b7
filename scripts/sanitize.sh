#!/usr/bin/env bash
# Builds red with sanitizers and runs tests on it. `make sanitize` sets the environment up.
#
#   sanitize.sh JOBS [arguments of pytest]...
set -euo pipefail
cd "$(dirname "$0")/.."
jobs=$1
shift

# build FOLDER TARGET [flags of CMake]...
# Optimizing would take far longer than it saves: most of a test's time is spent in MLIR.
build() {
  cmake -S . -B "$1" -G Ninja -DCMAKE_{C,CXX}_FLAGS_RELEASE="-O0 -DNDEBUG" "${@:3}"
  cmake --build "$1" --parallel "$jobs" --target "$2"
}

check_threads() {
  build "$1" red-awkward-host -DRED_SANITIZE_THREADS=ON
  # TSan cannot see how MLIR and LLVM, which are not instrumented, order their own accesses.
  TSAN_OPTIONS=ignore_noninstrumented_modules=1 lit -sv "$1/test" --filter awkward-host
}

check_memory() (
  export RED_BUILD_DIR=$1 PYTHONPATH=$1/python
  build "$1" all -DRED_SANITIZE=ON -DRED_PYTHON=ON -DPython_EXECUTABLE="$(command -v python)"

  # MLIR's headers would poison memory that its library does not unpoison. A failed allocation is
  # an error that the tests provoke. Status 1, ASan's default, is one that they expect of red-opt.
  export ASAN_OPTIONS=allow_user_poisoning=0:allocator_may_return_null=1:exitcode=99:detect_leaks=0
  # Oclgrind preloads its own library before ASan's, but replaces no allocator.
  ASAN_OPTIONS+=:verify_asan_link_order=0
  export UBSAN_OPTIONS=print_stacktrace=1:exitcode=99

  # Python and mlir-runner load our libraries, so ASan is in every process. A program's own file of
  # options has ours checked for leaks, and spares LLVM's most of the cost.
  rm -rf "$1/options" "$1/reports"
  mkdir "$1/options" "$1/reports"
  for program in red-opt red-compile red-tune red-awkward-host; do
    echo detect_leaks=1 >"$1/options/$program"
  done
  for program in llc mlir-opt mlir-translate opt; do
    echo malloc_context_size=0 quarantine_size_mb=0 poison_heap=0 >"$1/options/$program"
  done
  ASAN_OPTIONS+=":include_if_exists=\"$1/options/%b\""

  # A test may swallow the output of a process, or expect it to fail.
  ASAN_OPTIONS+=":log_path=\"$1/reports/log\"" UBSAN_OPTIONS+=":log_path=\"$1/reports/log\""
  status=0
  LD_PRELOAD=$(ldd "$1/bin/red-opt" | awk '/lib.*asan.*=>/ { print $3; exit }') \
    python scripts/run_tests.py --jobs "$jobs" --suite sanitized "${@:2}" || status=1
  while read -r report; do
    cat "$report"
    status=1
  done < <(grep -rlE 'ERROR:|runtime error:' "$1/reports")
  return $status
)

check_threads "$RED_BUILD_DIR/tsan"
check_memory "$RED_BUILD_DIR/asan" "$@"
