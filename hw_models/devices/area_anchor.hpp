// `area.die` and `area.process` are no figures of a device: they tell a hardware file how to find its
// densities.
#pragma once

#include <optional>

#include "hw_models/devices/hardware.hpp"
#include "support/document.hpp"

namespace tilesim {

// Follows one device through the files that describe it, the furthest base first.
class AreaAnchor {
 public:
  // Takes both keys out of the document, before its other keys are set.
  void open(Document& document, Hardware& hardware);
  // After they are set. Throws InputError if a user's die cannot hold the design.
  void close(const Document& document, Hardware& hardware);
  // Gives the densities that no file gave.
  void finish(Hardware& hardware) const;

 private:
  void hold_die(const Document& document, Hardware& hardware, bool derived) const;

  std::optional<double> process_;
  Area die_;
  bool gave_die_ = false;
};

}  // namespace tilesim
