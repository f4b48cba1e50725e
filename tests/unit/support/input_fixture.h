/* Inputs with given content, for the tests of whatever reads one. */
#ifndef STRAYFLOW_TESTS_INPUT_FIXTURE_H
#define STRAYFLOW_TESTS_INPUT_FIXTURE_H

#include "base/input.h"

/* An input on a file in memory. Aborts if it cannot be made. */
struct input *input_fixture(struct bytes content);

#endif
