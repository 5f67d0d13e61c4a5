#include "command/report/page.hpp"

#include <absl/strings/str_replace.h>

#include <fstream>

namespace millpond::command {
namespace {

// CMake makes each of these from the file of the same name.
constexpr char page_template[] =
#include "page.html.inc"
    ;
constexpr char page_style[] =
#include "page.css.inc"
    ;
constexpr char page_script[] =
#include "page.js.inc"
    ;
constexpr char address_map_script[] =
#include "address_map.js.inc"
    ;
constexpr char plotting_library[] =
#include "dygraphs/dygraph.min.js.inc"
    ;
constexpr char plotting_licence[] =
#include "dygraphs/LICENSE.txt.inc"
    ;
constexpr char flame_graph_script[] =
#include "flame_graph.js.inc"
    ;
constexpr char flame_library[] =
#include "d3/d3-flamegraph.min.js.inc"
    ;
constexpr char selection_library[] =
#include "d3/d3-selection.min.js.inc"
    ;
constexpr char flame_licence[] =
#include "d3/LICENSE.txt.inc"
    ;

}  // namespace

bool is_report_page(std::string const& path) {
  std::string start(1024, '\0');
  std::ifstream{path}.read(start.data(), std::ssize(start));
  return start.find("<title>millpond report</title>") != std::string::npos;
}

std::string report_page(std::string const& data) {
  // With no "<" left, nothing in the data can end its element.
  return absl::StrReplaceAll(page_template,
                             {{"{{data}}", absl::StrReplaceAll(data, {{"<", "\\u003c"}})},
                              {"{{style}}", page_style},
                              {"{{licence}}", plotting_licence},
                              {"{{library}}", plotting_library},
                              {"{{flame_licence}}", flame_licence},
                              {"{{flame_library}}", flame_library},
                              {"{{selection_library}}", selection_library},
                              {"{{flame_graph}}", flame_graph_script},
                              {"{{address_map}}", address_map_script},
                              {"{{script}}", page_script}});
}

}  // namespace millpond::command
