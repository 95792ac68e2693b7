#ifndef RED_TEST_INSTALL_CHECK_H
#define RED_TEST_INSTALL_CHECK_H

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                       \
  do {                                                                         \
    if (!(condition)) {                                                        \
      fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition);          \
      exit(EXIT_FAILURE);                                                      \
    }                                                                          \
  } while (0)

#endif // RED_TEST_INSTALL_CHECK_H
