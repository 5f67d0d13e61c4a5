#pragma once

#include <cstddef>
#include <vector>

struct point {
  float x;
  float y;
};

struct clustering {
  std::vector<point> centres;
  double inertia;  ///< The sum of the squared distances from each point to its centre.
};

/// Lloyd's algorithm from several random starts, side by side on a stream each. Returns the best.
clustering kmeans(std::vector<point> const& points, std::size_t clusters, std::size_t starts,
                  int rounds = 20);
