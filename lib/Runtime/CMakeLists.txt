# All of the runtime but its CUDA driver.
add_library(RedRuntimeCore OBJECT
  CgroupQuota.cpp
  Failure.cpp
  Gpu.cpp
  ParallelFor.cpp
  ThreadCount.cpp)
target_include_directories(RedRuntimeCore
  PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(RedRuntimeCore PUBLIC ${RED_OPENMP_LIBRARY})
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Idle OpenMP threads outlive a host that unloads the library. And with both
  # libraries in one process, each must keep to its own driver.
  target_link_options(RedRuntimeCore PUBLIC LINKER:-z,nodelete LINKER:-Bsymbolic)
endif()

add_library(red_runtime SHARED SystemDriver.cpp)
target_link_libraries(red_runtime PRIVATE RedRuntimeCore ${CMAKE_DL_LIBS})
