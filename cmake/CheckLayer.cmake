# Fails if one of FILES includes a header of a layer that is not among ALLOWED.
# A layer is a folder of LIB. See Layers.cmake.

cmake_minimum_required(VERSION 3.20)

foreach(file ${FILES})
  file(STRINGS ${file} includes REGEX "^#include \".*/")
  foreach(line ${includes})
    string(REGEX REPLACE "^#include \"(red/)?(.*)/.*" "\\2" folder "${line}")
    if(IS_DIRECTORY ${LIB}/${folder} AND NOT folder IN_LIST ALLOWED)
      message(SEND_ERROR "${file}: ${line}\nThe layer ${LAYER} may not use ${folder}.")
    endif()
  endforeach()
endforeach()
