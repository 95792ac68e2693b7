# A build without GoogleTest works all the same, but its lit tests then fail here.
find_package(GTest CONFIG)
if(NOT GTest_FOUND)
  return()
endif()

add_executable(red-unit-tests CombinerTest.cpp FrontEndTest.cpp IndexTest.cpp LayoutTest.cpp)
target_link_libraries(red-unit-tests PRIVATE RedCompiler GTest::gtest_main)
set_target_properties(red-unit-tests PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
add_dependencies(check-red red-unit-tests)
