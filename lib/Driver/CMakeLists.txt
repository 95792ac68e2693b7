# red-compile copies these into the text that it writes.
set(runtime_headers ${PROJECT_SOURCE_DIR}/include/red/Runtime)
file(READ ${runtime_headers}/Types.h types_header)
file(READ ${runtime_headers}/Entry.h entry_header)
string(REGEX REPLACE "^(//[^\n]*\n)+\n| *// NOLINT[^\n]*" "" types_header "${types_header}")
string(REPLACE "#include \"red/Runtime/Types.h\"" "" entry_header "${entry_header}")
file(CONFIGURE OUTPUT RuntimeHeaders.inc @ONLY CONTENT [[
static constexpr const char *kTypesHeader = R"h(@types_header@)h";
static constexpr const char *kEntryHeader = R"h(@entry_header@)h";
]])
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${runtime_headers}/Types.h ${runtime_headers}/Entry.h)

add_library(RedDriver STATIC
  Cache.cpp
  CInterface.cpp
  CodeGen.cpp
  Compile.cpp
  CompileMain.cpp
  CompilerLock.cpp
  Files.cpp
  Inlining.cpp
  Installation.cpp
  LoadedKernels.cpp
  OptMain.cpp
  Program.cpp
  Ptx.cpp
  Reducer.cpp
  Session.cpp
  SliceFunction.cpp
  Tools.cpp
  Trial.cpp
  TuneMain.cpp
  Tuner.cpp
  Wrappers.cpp
  WrittenArguments.cpp
  ../Runtime/Stack.cpp)
target_include_directories(RedDriver
  PUBLIC ${PROJECT_SOURCE_DIR}/lib
  PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(RedDriver PUBLIC RedCompiler Threads::Threads ${CMAKE_DL_LIBS})
target_precompile_headers(RedDriver REUSE_FROM RedCompiler)
set_source_files_properties(Cache.cpp PROPERTIES
  COMPILE_DEFINITIONS RED_VERSION="${PROJECT_VERSION}")
add_dependencies(RedDriver red_runtime red_runtime_static red_emulator)
