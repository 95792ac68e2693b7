# A project of a user's: test_installed.py builds it against an installed copy.
cmake_minimum_required(VERSION 3.20)
project(Consumer LANGUAGES C CXX)

find_package(Red 0.1 REQUIRED)
find_package(Threads REQUIRED)

add_executable(api_host api_host.c)
# Upstream's C API comes as archives, which must use the MLIR that red uses.
target_link_libraries(api_host PRIVATE
  Red::CAPI $<TARGET_FILE:MLIRCAPIIR> MLIR LLVM Threads::Threads)
set_target_properties(api_host PROPERTIES LINKER_LANGUAGE CXX)
