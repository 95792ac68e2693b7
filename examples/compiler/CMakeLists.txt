cmake_minimum_required(VERSION 3.20)
project(Postfix LANGUAGES CXX)

find_package(Red REQUIRED)

add_executable(postfix postfix.cpp)
target_link_libraries(postfix PRIVATE Red::Compiler)
