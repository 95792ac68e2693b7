# What `cmake --install` puts in place, and the package that finds it. The
# programs look for the libraries in ../lib, so that name is fixed.

include(CMakePackageConfigHelpers)

set_target_properties(RedCompiler PROPERTIES EXPORT_NAME Compiler)
set_target_properties(RedCAPI PROPERTIES EXPORT_NAME CAPI)
set_target_properties(red_runtime PROPERTIES EXPORT_NAME Runtime)
set_target_properties(red_emulator PROPERTIES EXPORT_NAME Emulator)
install(TARGETS RedCompiler RedCAPI RedPlugin red_runtime red_emulator
  red-opt red-compile red-tune red-lsp-server
  EXPORT RedTargets
  RUNTIME DESTINATION bin
  LIBRARY DESTINATION lib
  ARCHIVE DESTINATION lib
  INCLUDES DESTINATION include)
install(TARGETS red_runtime_static DESTINATION lib)
install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/red-runtime-source DESTINATION lib)
install(DIRECTORY include/ ${PROJECT_BINARY_DIR}/include/ DESTINATION include
  FILES_MATCHING PATTERN *.h PATTERN *.td PATTERN *.h.inc PATTERN CMakeFiles EXCLUDE)

install(EXPORT RedTargets NAMESPACE Red:: DESTINATION lib/cmake/Red)
configure_file(cmake/RedConfig.cmake.in RedConfig.cmake @ONLY)
write_basic_package_version_file(RedConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/RedConfig.cmake ${PROJECT_BINARY_DIR}/RedConfigVersion.cmake
  DESTINATION lib/cmake/Red)
