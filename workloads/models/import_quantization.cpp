// Gives each matrix of each layer the scheme that its checkpoint does, in as few rules as say so.
#include <algorithm>

#include "workloads/models/import.hpp"
#include "workloads/models/matrix_rules.hpp"
#include "workloads/models/quantization_dialects.hpp"

namespace tilesim {
namespace {

class Votes {
 public:
  void add(const Scheme& scheme, double weight = 1) {
    auto known = std::ranges::find(tally_, scheme, &Entry::first);
    if (known == tally_.end()) known = tally_.emplace(known, scheme, 0);
    known->second += weight;
  }
  bool is_split() const { return tally_.size() > 1; }
  Scheme winner() const {
    return tally_.empty() ? Scheme{} : std::ranges::max(tally_, {}, &Entry::second).first;
  }

 private:
  using Entry = std::pair<Scheme, double>;
  std::vector<Entry> tally_;
};

using ByLayer = std::map<Count, Votes>;

// One rule for each run of layers that departs from `expected`. Layers without the matrix break no run.
void add_rules(Matrix matrix, const ByLayer& layers, const Scheme& expected, std::vector<MatrixRule>& rules) {
  std::vector<MatrixRule> runs;
  for (const auto& [layer, votes] : layers) {
    if (runs.empty() || runs.back().scheme != votes.winner())
      runs.push_back({matrix, layer, 0, votes.winner()});
    runs.back().end = layer + 1;
  }
  if (runs.size() == 1) runs.front() = {.matrix = matrix, .scheme = runs.front().scheme};
  std::ranges::copy_if(runs, std::back_inserter(rules),
                       [&](const MatrixRule& run) { return run.scheme != expected; });
}

}  // namespace

void import_quantization(const Config& quantization, const ModelFamily& family, Model& model) {
  const Recipe recipe(quantization);
  EnumArray<Matrix, ByLayer> schemes;
  Votes commonest;
  EnumArray<Module, Votes> of_modules;
  for_each_matrix(model, family, recipe.names_single_experts(), [&](const StoredMatrix& stored) {
    const Scheme scheme = recipe.scheme_of(stored);
    const std::optional<Module> module = module_of(stored.matrix);
    schemes[stored.matrix][stored.layer].add(scheme);
    if (module) of_modules[*module].add(scheme);
    if (scheme.weights) commonest.add(scheme, module == Module::experts ? as_double(model.experts.count) : 1);
  });

  const Scheme main = commonest.winner();
  Quantization& result = model.quantization = {main};
  result.kv_cache = recipe.kv_cache;
  for (const Module module : all_values<Module>()) {
    const auto stored = [&](Matrix matrix) {
      return module_of(matrix) == module && !schemes[matrix].empty();
    };
    result.converted[module] = !main.weights || of_modules[module].winner().weights ||
                               std::ranges::none_of(all_values<Matrix>(), stored);
  }
  for (const Matrix matrix : all_values<Matrix>()) {
    const std::optional<Module> module = module_of(matrix);
    add_rules(matrix, schemes[matrix], module && result.converted[*module] ? main : Scheme{},
              result.matrices);
    if (std::ranges::any_of(schemes[matrix], [](const auto& layer) { return layer.second.is_split(); }))
      model.notes.push_back(fmt::format("the {} matrices of a layer differ in format; all take the commonest",
                                        name_of(matrix)));
  }
  if (result.matrices.size() > kMostMatrixRules)
    throw InputError("gives over {} runs of layers formats of their own", kMostMatrixRules);
  model.notes.insert(model.notes.end(), recipe.notes.begin(), recipe.notes.end());
}

}  // namespace tilesim
