cmake_minimum_required(VERSION 3.20)
# Clang builds this project several times as fast. Under pip, CXX is by default
# the bare name of the compiler that built Python.
if(SKBUILD AND NOT CMAKE_CXX_COMPILER AND NOT "$ENV{CXX}" MATCHES "/")
  find_program(clang NAMES clang++-22 clang++)
  if(clang)
    set(CMAKE_CXX_COMPILER ${clang})
  endif()
endif()

project(Red VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(RED_SANITIZE "Build the compiler with ASan and UBSan" OFF)
option(RED_PYTHON "Build the Python package" OFF)

include(cmake/FindToolchain.cmake)

add_compile_options(-Wall -Wextra -Wno-unused-parameter)

add_subdirectory(include/red)
add_subdirectory(lib)
if(RED_PYTHON OR SKBUILD)
  add_subdirectory(python)
endif()
if(NOT SKBUILD)
  add_subdirectory(tools)
  add_subdirectory(test)
  add_subdirectory(test/Runtime)
  include(cmake/Install.cmake)
endif()
