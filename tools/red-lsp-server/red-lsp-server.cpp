#include "Driver/Tools.h"

int main(int argc, char **argv) { return redLspServerMain(argc, argv); }
