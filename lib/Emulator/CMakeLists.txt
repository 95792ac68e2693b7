add_library(red_emulator SHARED
  Block.cpp
  DeviceMemory.cpp
  EmulatedDriver.cpp
  Fiber.cpp
  LoadReport.cpp
  SharedMemory.cpp)
target_link_libraries(red_emulator PRIVATE RedRuntimeCore)
