// The table of kinds, for the Python package. This is no part of the C API.

#ifndef RED_LIB_CAPI_KINDS_H
#define RED_LIB_CAPI_KINDS_H

/// A JSON list with the fields of `red._kinds.Kind` for each public kind.
extern "C" const char *redDescribeKinds();

#endif // RED_LIB_CAPI_KINDS_H
