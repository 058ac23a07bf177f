// What a quantization_config says, in whichever dialect: which modules have which scheme.
#pragma once

#include "workloads/models/config.hpp"
#include "workloads/models/module_names.hpp"
#include "workloads/models/name_patterns.hpp"

namespace tilesim {

class Recipe {
 public:
  explicit Recipe(const Config& config);

  std::optional<DType> kv_cache;
  std::vector<std::string> notes;

  Scheme scheme_of(const StoredMatrix& stored) const;
  bool names_single_experts() const;

 private:
  // Earlier lists go before later ones.
  struct List {
    NamePatterns patterns;
    std::vector<Scheme> schemes;  // of each entry
  };

  void add_list(std::string_view key, const std::vector<std::string>& entries, Matching matching,
                std::vector<Scheme> schemes);
  void add_table(std::string_view key, const Config& table, const std::function<Scheme(const Config&)>& read);
  void read_dialect(const Config& config, const std::string& method);
  void read_gptq(const Config& config);
  void read_compressed_tensors(const Config& config);
  void read_mlx(const Config& config);

  std::vector<List> lists_;
  Scheme usual_;  // of a linear layer that no list names
  bool converts_head_ = false;
  bool converts_embedding_ = false;
  bool lists_convert_ = true;  // those two as well, if a list names them
};

}  // namespace tilesim
