# The GPU bundle is for another Python than the build's. Only `_native` depends on that.
cmake_minimum_required(VERSION 3.20)
project(RedBundle LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)

add_library(red_private SHARED IMPORTED)
set_target_properties(red_private PROPERTIES
  IMPORTED_LOCATION $ENV{RED_BUILD_DIR}/lib/libred_private.so)
include(../NativeModule.cmake)
install(TARGETS _native DESTINATION red)
