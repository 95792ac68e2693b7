add_library(red_runtime SHARED
  CgroupQuota.cpp
  Failure.cpp
  ParallelFor.cpp
  ThreadCount.cpp)
target_include_directories(red_runtime PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(red_runtime PRIVATE ${RED_OPENMP_LIBRARY})
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Idle OpenMP threads outlive a host that unloads the library.
  target_link_options(red_runtime PRIVATE LINKER:-z,nodelete)
endif()
