// How a hardware file finds its densities, from `area.die` and `area.process`.
#pragma once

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
  static void finish(Hardware& hardware);

 private:
  static constexpr double kUsualProcess = 5;

  void open_process(Document& document, Hardware& hardware);
  void hold_die(const Document& document, Hardware& hardware, bool derived) const;

  double architecture_process_ = kUsualProcess;  // that its energies hold for
  Area die_;
  bool gave_die_ = false;
};

}  // namespace tilesim
