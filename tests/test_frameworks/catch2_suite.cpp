#include <millpond/testing/catch2.hpp>

#define PART SECTION
#include "cases.hpp"
