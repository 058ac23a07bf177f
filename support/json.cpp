#include "support/json.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "support/error.hpp"

namespace tilesim {
namespace {

using Json = nlohmann::ordered_json;

class Checker final : public Json::json_sax_t {
 public:
  explicit Checker(std::size_t most_keys) : most_keys_(most_keys) {}

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool string(string_t& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return count(); }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    if (name.size() > limits::kKeyLength)
      throw InputError("the key '{}...' is over {} letters long", name.substr(0, 40), limits::kKeyLength);
    if (!open_.back().insert(name).second)
      throw InputError("an object has the key '{}' twice; keep one", name);
    if (open_.back().size() > most_keys_) throw InputError("an object has over {} keys", most_keys_);
    return true;
  }

  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view cause = error.what();
    throw InputError("not valid JSON: {}", cause.substr(cause.find("] ") + 2, 240));
  }

 private:
  bool count() {
    if (++values_ > limits::kJsonValues) throw InputError("has over {} values", limits::kJsonValues);
    return true;
  }
  bool enter() {
    if (open_.size() == limits::kNesting) throw InputError("is nested more than {} deep", limits::kNesting);
    open_.emplace_back();
    return count();
  }
  bool leave() {
    open_.pop_back();
    return true;
  }

  std::size_t most_keys_;
  std::size_t values_ = 0;
  std::vector<std::set<std::string>> open_;  // the keys of each unfinished object
};

}  // namespace

void check_json(std::string_view text, std::size_t most_keys) {
  Checker checker(most_keys);
  Json::sax_parse(text, &checker, Json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
}

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tilesim
