#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <millpond/testing/doctest.hpp>

#define PART SUBCASE
#include "cases.hpp"
