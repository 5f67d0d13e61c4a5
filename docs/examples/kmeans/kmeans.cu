#include "kmeans.hpp"

#include <millpond/containers/device_uvector.hpp>
#include <millpond/core/label.hpp>
#include <millpond/interop/exec_policy.hpp>
#include <millpond/ordering/stream.hpp>

#include <thrust/for_each.h>
#include <thrust/transform.h>
#include <thrust/transform_reduce.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <random>
#include <stdexcept>

namespace {

using centre_viewer = millpond::device_viewer<point const>;

struct total {
  double x;
  double y;
  unsigned count;
};

__device__ float squared_distance(point from, point to) {
  return (from.x - to.x) * (from.x - to.x) + (from.y - to.y) * (from.y - to.y);
}

__device__ std::size_t nearest(centre_viewer centres, point to) {
  std::size_t best = 0;
  for (std::size_t each = 1; each < centres.size(); ++each) {
    if (squared_distance(centres[each], to) < squared_distance(centres[best], to)) best = each;
  }
  return best;
}

struct add_to_nearest {
  centre_viewer centres;
  millpond::device_viewer<total> totals;

  __device__ void operator()(point added) const {
    total& sum = totals[nearest(centres, added)];
    atomicAdd(&sum.x, added.x);
    atomicAdd(&sum.y, added.y);
    atomicAdd(&sum.count, 1U);
  }
};

struct move_to_mean {
  __device__ point operator()(point centre, total sum) const {
    if (sum.count == 0) return centre;
    return {static_cast<float>(sum.x / sum.count), static_cast<float>(sum.y / sum.count)};
  }
};

struct distance_to_nearest {
  centre_viewer centres;

  __device__ double operator()(point from) const {
    return squared_distance(centres[nearest(centres, from)], from);
  }
};

/// Queues one round on the centres' stream. Its temporary goes back to the pool with no wait.
void improve(millpond::device_uvector<point>& centres, millpond::device_view<point const> points) {
  millpond::device_uvector<total> totals{centres.size(), centres.stream()};
  totals.zero();
  millpond::exec_policy_nosync const policy{centres.stream()};
  thrust::for_each(policy, points.begin(), points.end(),
                   add_to_nearest{centres.cviewer("centres"), totals.viewer("totals")});
  thrust::transform(policy, centres.begin(), centres.end(), totals.begin(), centres.begin(),
                    move_to_mean{});
}

}  // namespace

clustering kmeans(std::vector<point> const& points, std::size_t clusters, std::size_t starts,
                  int rounds) {
  if (clusters == 0 || clusters > points.size() || starts == 0) {
    throw std::invalid_argument{
        "k-means needs a start, and from one cluster to one for each point"};
  }
  millpond::scoped_label const phase{"kmeans"};

  // The other streams are blocking ones, so they take turns with the legacy stream: they read the
  // points after the upload, and the free comes after their reads, even if an exception ends this.
  millpond::device_uvector<point> on_device{points.size(), millpond::stream_ref::legacy()};
  on_device.copy_from_host(points);

  std::mt19937 random;
  std::vector<millpond::device_uvector<point>> tries;
  for (std::size_t start = 0; start < starts; ++start) {
    std::vector<point> first;
    std::ranges::sample(points, std::back_inserter(first), clusters, random);
    tries.emplace_back(clusters, millpond::stream{}).copy_from_host(first);  // keeps its stream
  }
  for (int round = 0; round < rounds; ++round) {
    millpond::scoped_label const step{"round"};
    for (auto& centres : tries) improve(centres, on_device);
  }

  clustering best{{}, INFINITY};
  for (auto const& centres : tries) {
    double const inertia = thrust::transform_reduce(
        millpond::exec_policy{centres.stream()}, on_device.begin(), on_device.end(),
        distance_to_nearest{centres.viewer("centres")}, 0.0, cuda::std::plus<double>{});
    if (inertia < best.inertia) best = {centres.to_host(), inertia};
  }
  return best;
}
