# The package `red`. In the build folder its Python files are links to these.

set(package ${CMAKE_CURRENT_BINARY_DIR}/red)

# One library holds red, MLIR and LLVM, and shows only red's C functions. So it
# needs no MLIR where it runs, and meets no other LLVM in the process.
file(GLOB upstream ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
list(FILTER upstream EXCLUDE REGEX "Test|CAPI|TableGen|Tblgen")
if(NOT upstream MATCHES "libLLVMCore.a" OR NOT upstream MATCHES "libMLIRIR.a")
  message(FATAL_ERROR "Expected the static libraries of LLVM and MLIR in ${LLVM_LIBRARY_DIR}.")
endif()
find_library(RED_ZLIB NAMES libz.a libz.so.1 HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(RED_ZSTD NAMES libzstd.a libzstd.so.1 HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
add_library(red_private SHARED $<TARGET_OBJECTS:RedCAPIObjects>)
add_dependencies(red_private RedTools)
target_link_libraries(red_private PRIVATE
  -Wl,--start-group $<TARGET_FILE:RedTools> $<TARGET_FILE:RedCompiler> ${upstream}
  -Wl,--end-group ${RED_ZLIB} ${RED_ZSTD} Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(red_private PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/private.map
  LINKER:-u,redOptMain,-u,redCompileMain,-u,redTuneMain,-u,redLspServerMain
  LINKER:-z,defs,-z,nodelete,--gc-sections,--strip-all)
find_program(RED_LLD ld.lld HINTS ${LLVM_TOOLS_BINARY_DIR})
if(RED_LLD)
  cmake_path(GET RED_LLD PARENT_PATH lld_folder)
  target_link_options(red_private PRIVATE -B${lld_folder} -fuse-ld=lld)
endif()
set_target_properties(red_private PROPERTIES INSTALL_RPATH_USE_LINK_PATH OFF)

include(${PROJECT_SOURCE_DIR}/cmake/NativeModule.cmake)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

# Under the plain names, Ninja would take these for the targets of those names.
foreach(tool red-opt red-compile red-tune red-lsp-server)
  add_executable(private-${tool} ../tools/${tool}/${tool}.cpp)
  target_include_directories(private-${tool} PRIVATE ../lib)
  target_link_libraries(private-${tool} PRIVATE red_private)
  set_target_properties(private-${tool} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${package}/bin)
endforeach()

set(in_wheel COMPONENT wheel EXCLUDE_FROM_ALL)
install(TARGETS _native DESTINATION red ${in_wheel})
install(TARGETS private-red-opt private-red-compile private-red-tune private-red-lsp-server
  DESTINATION red/bin ${in_wheel})
install(TARGETS red_private red_runtime red_runtime_static red_emulator
  DESTINATION red/lib ${in_wheel})
install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/red-runtime-source DESTINATION red/lib ${in_wheel})

if(NOT SKBUILD)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
    red/*.py red/*.pyi red/*.typed)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source}
      ${CMAKE_CURRENT_BINARY_DIR}/${source} SYMBOLIC)
  endforeach()
  file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${package}/lib SYMBOLIC)
endif()
