// The one description of a run, in the words that flags, CSV columns, study files and Python share.
#pragma once
#include "workloads/models/model.hpp"

namespace tilesim {

struct RunSpec {
  std::string hardware;
  std::string profile;  // empty for the hardware's own
  std::string stack;    // empty for the default
  std::string stack_version;
  std::string system;            // empty for the hardware's usual one
  std::vector<std::string> set;  // KEY=VALUE
  std::string model;
  bool layer = false;
  std::string requests;
  std::string op;                                   // of a single operator, in place of the model
  Settings options;                                 // the keys of run.cpp's table, or of the operator
  std::vector<std::string> map;                     // OP.KEY=VALUE
  std::string workload;                             // a file, in place of the model
  std::shared_ptr<const Model> unnamed_model = {};  // in place of one that has a name

  // Takes any option by its name, `map.OP.KEY`, or a key of --set. A later value replaces an earlier one,
  // except that --set's changes follow each other.
  void change(std::string_view key, std::string_view value);
  // Those of `set`.
  Settings changes() const;
};

}  // namespace tilesim
