# `make wheel` packs what `make build` has compiled, rather than compile it again.
cmake_minimum_required(VERSION 3.20)
project(RedWheel LANGUAGES NONE)

install(SCRIPT $ENV{RED_BUILD_DIR}/python/cmake_install.cmake COMPONENT wheel)
