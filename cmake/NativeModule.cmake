# Adds the target `_native`, for the Python that CMake finds, on top of the library `red_private`.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy
  OPTIONAL_COMPONENTS Development.SABIModule)
# CMake knows that component from 3.26 on. On Linux it is the same as the other.
if(NOT TARGET Python::SABIModule)
  add_library(Python::SABIModule INTERFACE IMPORTED)
  target_link_libraries(Python::SABIModule INTERFACE Python::Module)
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)
set(native_sources
  Arrays.cpp
  CachedTensors.cpp
  DeviceCall.cpp
  Dlpack.cpp
  FusedCall.cpp
  HostCall.cpp
  Jit.cpp
  Native.cpp
  Program.cpp
  Recording.cpp
  Results.cpp
  Xla.cpp)
list(TRANSFORM native_sources PREPEND ${root}/python/native/)
# From Python 3.12 on, one build serves every version.
nanobind_add_module(_native NOMINSIZE STABLE_ABI ${native_sources})
target_include_directories(_native PRIVATE ${root}/include ${root}/lib)
target_include_directories(_native SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS} ${NB_DIR}/include)
target_link_libraries(_native PRIVATE red_private)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN/lib)
