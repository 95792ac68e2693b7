# Tells the Python tests and the benchmark where the tools are.
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/toolchain.json CONTENT "{
  \"red_opt\": \"$<TARGET_FILE:red-opt>\",
  \"runtime\": \"$<TARGET_FILE:red_runtime>\",
  \"emulator\": \"$<TARGET_FILE:red_emulator>\",
  \"llvm_tools\": \"${LLVM_TOOLS_BINARY_DIR}\",
  \"c_compiler\": \"${CMAKE_C_COMPILER}\"
}
")

add_executable(red-cgroup-quota
  Runtime/cgroup_quota.cpp ${PROJECT_SOURCE_DIR}/lib/Runtime/CgroupQuota.cpp)
target_include_directories(red-cgroup-quota PRIVATE ${PROJECT_SOURCE_DIR}/lib)
set_target_properties(red-cgroup-quota PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)

add_executable(red-list-ops Integration/list_ops.cpp)
target_link_libraries(red-list-ops PRIVATE RedCompiler)
set_target_properties(red-list-ops PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
find_program(RED_LIT lit HINTS ${LLVM_TOOLS_BINARY_DIR})
add_custom_target(check-red
  COMMAND ${RED_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS red-opt red_runtime red_emulator red-cgroup-quota
  USES_TERMINAL)
