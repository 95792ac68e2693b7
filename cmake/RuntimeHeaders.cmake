# red-compile copies the runtime's headers into the text that it writes.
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
