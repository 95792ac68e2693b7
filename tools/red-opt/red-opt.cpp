#include "Driver/Tools.h"

int main(int argc, char **argv) { return redOptMain(argc, argv); }
