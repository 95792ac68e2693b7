# Python's private library is made of the same objects.
add_library(RedCAPIObjects OBJECT Module.cpp Reducer.cpp)
target_link_libraries(RedCAPIObjects PUBLIC RedDriver)
target_precompile_headers(RedCAPIObjects REUSE_FROM RedCompiler)
set_source_files_properties(Module.cpp PROPERTIES
  COMPILE_DEFINITIONS RED_VERSION="${PROJECT_VERSION}")

add_library(RedCAPI SHARED Registration.cpp)
target_link_libraries(RedCAPI PRIVATE RedCAPIObjects RedDriver)
target_include_directories(RedCAPI PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
