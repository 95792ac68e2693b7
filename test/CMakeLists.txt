# Tells the Python tests and the benchmark where the tools are.
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/toolchain.json CONTENT "{
  \"red_opt\": \"$<TARGET_FILE:red-opt>\",
  \"runtime\": \"$<TARGET_FILE:red_runtime>\",
  \"llvm_tools\": \"${LLVM_TOOLS_BINARY_DIR}\",
  \"c_compiler\": \"${CMAKE_C_COMPILER}\"
}
")
