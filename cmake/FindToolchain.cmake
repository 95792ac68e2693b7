# Finds MLIR 22.1.

find_package(MLIR 22.1 CONFIG QUIET PATHS /usr/lib/llvm-22 $ENV{CONDA_PREFIX})
if(NOT MLIR_FOUND)
  message(FATAL_ERROR
    "MLIR 22.1 was not found. Install it with\n"
    "  apt install libmlir-22-dev mlir-22-tools llvm-22-dev lld-22 zlib1g-dev libzstd-dev\n"
    "or\n"
    "  conda install -c conda-forge mlir=22.1 llvmdev=22.1 lld=22.1\n"
    "or, in a checkout, with `make build`. For a copy elsewhere, set MLIR_DIR to "
    "the folder that holds MLIRConfig.cmake.")
endif()
message(STATUS "Using MLIR ${LLVM_PACKAGE_VERSION} from ${MLIR_DIR}")

# The shared libMLIR keeps links fast, and plugins working.
set(MLIR_LINK_MLIR_DYLIB ON)
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

find_package(Threads REQUIRED)
