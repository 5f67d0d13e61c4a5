#include "sleep/tables.hpp"

void millpond::bench::add_benchmarks() {
  add_call_table();  // first, as it needs a process that has had no tag
  add_pinning_tables();
  add_sleep_tables();
}
