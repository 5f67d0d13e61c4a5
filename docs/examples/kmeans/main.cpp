// Finds three clouds in 300,000 points, and logs its allocations to kmeans.csv.

#include "kmeans.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/config/make_resource.hpp>

#include <iostream>
#include <random>

int main() {
  millpond::set_current_device_resource(millpond::make_resource("logging(kmeans.csv) | pool"));

  std::mt19937 random{std::random_device{}()};
  std::normal_distribution<float> noise;
  std::vector<point> points;
  for (point const centre : {point{0, 0}, point{10, 0}, point{0, 10}}) {
    for (int count = 0; count < 100'000; ++count) {
      points.push_back({centre.x + noise(random), centre.y + noise(random)});
    }
  }

  for (point const centre : kmeans(points, 3, 8).centres) {
    std::cout << "a cluster at " << centre.x << ", " << centre.y << '\n';
  }
  std::cout << "at most "
            << millpond::format_bytes(millpond::current_device_resource().usage().peak_reserved)
            << " reserved\n";
}
