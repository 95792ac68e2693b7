foreach(tool red-opt red-compile red-tune red-lsp-server)
  add_executable(${tool} ${tool}/${tool}.cpp)
  target_link_libraries(${tool} PRIVATE RedTools)
endforeach()

add_library(RedPlugin MODULE red-plugin/Plugin.cpp)
target_link_libraries(RedPlugin PRIVATE RedCompiler)
target_compile_definitions(RedPlugin PRIVATE RED_VERSION="${PROJECT_VERSION}")
