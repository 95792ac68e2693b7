add_executable(red-awkward-host awkward_host.c)
target_link_libraries(red-awkward-host PRIVATE RedCAPI Threads::Threads m)
set_target_properties(red-awkward-host PROPERTIES
  LINKER_LANGUAGE CXX
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
add_dependencies(check-red red-awkward-host)
