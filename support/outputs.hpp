// The files that a command writes, and the rule for what they may replace.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/names.hpp"

namespace tilesim {

// A report, a trace or a graph can always be made again, so a new one replaces an earlier one of its kind.
// The others may hold a user's own work, or hours of a sweep.
enum class OutputKind { report, trace, graph, rows, data };
constexpr auto names_of(OutputKind /*unused*/) { return names("report", "trace", "graph", "rows", "data"); }

class Outputs {
 public:
  // Messages name an option as this makes it: "--overwrite", or "overwrite=True".
  explicit Outputs(bool overwrite, std::string spelling = "--{}")
      : overwrite_(overwrite), spelling_(std::move(spelling)) {}

  // Call it before the work. Throws InputError, and changes nothing, if the file could not be written or may
  // not be replaced. An empty path is passed over.
  void claim(const std::string& path, OutputKind kind);
  // The same for a file that the command adds to or saves anew, and so may have read.
  void claim_to_continue(const std::string& path);

  // Of a claimed path. It first checks every claim again, since the work may have read more files.
  void write(const std::string& path, std::string_view text);
  // The caller has begun to write a claimed file, piece by piece.
  void take_over(const std::string& path);

 private:
  struct Claim {
    std::string path;
    OutputKind kind;
    bool owned;  // this command has written it, or goes on with it
  };
  void add(Claim claim);
  void check(const Claim& claim) const;

  bool overwrite_;
  std::string spelling_;
  std::vector<Claim> claims_;
};

}  // namespace tilesim
