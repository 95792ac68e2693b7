# Finds MLIR 22.1 and LLVM's OpenMP runtime.

find_package(MLIR 22.1 CONFIG QUIET PATHS /usr/lib/llvm-22)
if(NOT MLIR_FOUND)
  message(FATAL_ERROR
    "MLIR 22.1 was not found. Run `make build`, which installs it, or set "
    "MLIR_DIR to the folder that holds MLIRConfig.cmake.")
endif()
message(STATUS "Using MLIR ${LLVM_PACKAGE_VERSION} from ${MLIR_DIR}")

# The shared libMLIR keeps links fast, and plugins working.
set(MLIR_LINK_MLIR_DYLIB ON)
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

find_library(RED_OPENMP_LIBRARY NAMES omp HINTS ${LLVM_LIBRARY_DIR})
if(NOT RED_OPENMP_LIBRARY)
  message(FATAL_ERROR
    "LLVM's OpenMP runtime (libomp) was not found. Install libomp-22-dev or "
    "conda-forge's llvm-openmp, or set RED_OPENMP_LIBRARY.")
endif()
