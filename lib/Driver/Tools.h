// The programs, as functions, so that Python's one library can hold them too.

#ifndef RED_LIB_DRIVER_TOOLS_H
#define RED_LIB_DRIVER_TOOLS_H

extern "C" {
int redOptMain(int argc, char **argv);
int redCompileMain(int argc, char **argv);
int redTuneMain(int argc, char **argv);
}

#endif // RED_LIB_DRIVER_TOOLS_H
