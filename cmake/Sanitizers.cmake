# Instruments every target. See `make sanitize`.

option(RED_SANITIZE "Build with ASan and UBSan" OFF)
option(RED_SANITIZE_THREADS "Build with TSan" OFF)

if(RED_SANITIZE AND RED_SANITIZE_THREADS)
  message(FATAL_ERROR "Expected RED_SANITIZE or RED_SANITIZE_THREADS, found both.")
elseif(RED_SANITIZE)
  set(red_sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    # That check reads a mark before each function, which JIT code lacks.
    list(APPEND red_sanitizers -fno-sanitize=function)
    # Python and mlir-runner load our libraries, and so must preload ASan's.
    add_link_options(-shared-libasan)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-runtime-dir
      OUTPUT_VARIABLE clang_runtimes OUTPUT_STRIP_TRAILING_WHITESPACE)
    add_link_options(LINKER:-rpath,${clang_runtimes})
  endif()
elseif(RED_SANITIZE_THREADS)
  set(red_sanitizers -fsanitize=thread)
else()
  return()
endif()

add_compile_options(${red_sanitizers} -g1 -fno-omit-frame-pointer)
add_link_options(${red_sanitizers})
