// Prints the probe's quick suite as KEY=VALUE words; or, given a GPU's name and SMs, its preset.
#include <iostream>
#include <string>

#include "host/device.hpp"
#include "host/suites.hpp"

int main(int argc, char** argv) {
  using namespace tilesim::probe;
  if (argc == 3) {
    Device device;
    device.name = argv[1];
    device.cores = std::stoi(argv[2]);
    std::cout << matching_preset(device).value_or("");
    return 0;
  }
  for (const Row& row : quick_suite(1).rows) {
    for (const auto& [column, cell] : row.cells) std::cout << column << '=' << cell << ' ';
    std::cout << '\n';
  }
}
