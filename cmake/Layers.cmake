# Each folder of lib/ is a layer: a target that names the layers it may use.
# docs/architecture.md draws them.

# red_layer(<folder> IN <library> USES <folder>... SOURCES <file>...)
#
# Compiles the sources of lib/<folder> as part of <library>. The layer may
# include the headers of the layers that it uses, and of all that those may use.
# Any other include fails the build.
function(red_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" IN "USES;SOURCES")
  string(REPLACE / "" target Red${folder}Objects)
  list(TRANSFORM arg_SOURCES PREPEND ${folder}/)

  set(allowed ${folder})
  foreach(used ${arg_USES})
    get_property(inherited GLOBAL PROPERTY red_allowed_in_${used})
    if(NOT inherited)
      message(FATAL_ERROR "Expected the layer ${used} to be defined before ${folder}.")
    endif()
    list(APPEND allowed ${inherited})
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  set_property(GLOBAL PROPERTY red_allowed_in_${folder} ${allowed})

  file(GLOB files CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.h
    ${PROJECT_SOURCE_DIR}/include/red/${folder}/*.h)
  set(check ${PROJECT_SOURCE_DIR}/cmake/CheckLayer.cmake)
  add_custom_command(OUTPUT ${target}.checked
    COMMAND ${CMAKE_COMMAND} -DLIB=${CMAKE_CURRENT_SOURCE_DIR} -DLAYER=${folder}
      "-DALLOWED=${allowed}" "-DFILES=${files}" -P ${check}
    COMMAND ${CMAKE_COMMAND} -E touch ${target}.checked
    DEPENDS ${files} ${check}
    COMMENT "Checking what ${folder} includes"
    VERBATIM)

  add_library(${target} OBJECT ${arg_SOURCES} ${target}.checked)
  target_link_libraries(${target} PRIVATE RedLayerOptions)
  add_dependencies(${target} RedIncGen)
  if(NOT folder MATCHES "^(Support|Dialect)$")
    target_precompile_headers(${target} REUSE_FROM RedDialectObjects)
  endif()
  if(arg_IN)
    target_sources(${arg_IN} PRIVATE $<TARGET_OBJECTS:${target}>)
  endif()
endfunction()
