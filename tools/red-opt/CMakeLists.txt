add_executable(red-opt red-opt.cpp)
target_link_libraries(red-opt PRIVATE RedCompiler)
