import os

import lit.formats

config.name = "red"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Install"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = f"{config.red_build}/test"

config.environment["PATH"] = os.pathsep.join(
    [
        f"{config.red_build}/bin",
        f"{config.red_build}/test/bin",
        config.llvm_tools,
        # Where conda-forge keeps FileCheck.
        f"{config.llvm_tools}/../libexec/llvm",
        os.environ["PATH"],
    ]
)

if "exhaustive" in lit_config.params:
    config.available_features.add("exhaustive")

if os.path.exists("/etc/OpenCL/vendors/pocl.icd"):
    config.available_features.add("pocl")
    config.environment["POCL_CACHE_DIR"] = f"{config.test_exec_root}/pocl"

runner = (
    "mlir-runner -O3 -entry-point-result=void --shared-libs="
    f"{config.llvm_libraries}/libmlir_runner_utils.so,"
    f"{config.llvm_libraries}/libmlir_c_runner_utils.so"
)
config.substitutions += [
    ("%run_without_runtime", runner),
    ("%emulate", f"{runner},{config.red_build}/lib/libred_emulator.so"),
    ("%run", f"{runner},{config.red_build}/lib/libred_runtime.so"),
    # Passes only if the command exits with exactly 1, so not on a crash.
    ("%fails", "sh -c '\"$@\"; test $? = 1' fails"),
]
