cmake_minimum_required(VERSION 3.20)
project(Host LANGUAGES C CXX)

find_package(Red REQUIRED)

add_executable(just_in_time just_in_time.c)
target_link_libraries(just_in_time PRIVATE Red::CAPI)

add_custom_command(OUTPUT libstats.so stats.h
  COMMAND Red::red-compile ${PROJECT_SOURCE_DIR}/stats.mlir -o libstats.so
          --cc=${CMAKE_C_COMPILER}
  DEPENDS stats.mlir)
add_executable(ahead_of_time ahead_of_time.c stats.h)
target_include_directories(ahead_of_time PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(ahead_of_time PRIVATE ${PROJECT_BINARY_DIR}/libstats.so)
