#include "workloads/ops/attention/pattern_text.hpp"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include <set>
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/text.hpp"
#include "workloads/ops/attention/pattern.hpp"

namespace tilesim {
namespace {

using Form = AttentionPattern::Form;
using Json = nlohmann::json;

constexpr Bounds kLength{1, limits::kExtent};
constexpr Bounds kBlock{1, 1 << 24};

Count whole_number(const Json& value) {
  if (!value.is_number()) throw InputError("expected a whole number; found {}", value.type_name());
  const bool plain = !value.is_number_float() && value.get<double>() <= kLength.high;
  return plain ? value.get<Count>() : parse_count(value.dump());
}

std::vector<Count> read_blocks(const Json& list, std::size_t rows) {
  if (!list.is_array()) throw InputError("expected a list of key blocks; found {}", list.type_name());
  if (list.empty()) throw InputError("is empty, so its queries have no keys");
  std::vector<Count> blocks;
  blocks.reserve(list.size());
  for (const Json& entry : list) {
    const Count block = whole_number(entry);
    if (block < 0 || block >= static_cast<Count>(rows))
      throw InputError("block {} is out of range; the lists cover blocks 0 to {}", block, rows - 1);
    if (!blocks.empty() && block <= blocks.back())
      throw InputError("block {} follows {}; blocks must be sorted, each once", block, blocks.back());
    blocks.push_back(block);
  }
  return blocks;
}

AttentionPattern parse_lists(std::string_view text) {
  const auto object = parse_json<Json>(text);
  if (!object.is_object()) throw InputError("expected an object with format_version, block and key_blocks");
  for (const char* key : {"format_version", "block", "key_blocks"}) {
    if (!object.contains(key)) throw InputError("lacks '{}'", key);
  }
  const Count version = at_place("format_version", [&] { return whole_number(object["format_version"]); });
  if (version != kFormatVersion)
    throw InputError("has format_version {}; this tilesim reads {}", version, kFormatVersion);
  const std::vector<std::string> keys{"format_version", "block", "causal", "key_blocks"};
  for (const auto& member : object.items()) {
    if (std::ranges::count(keys, member.key()) == 0) throw unknown_name("key", member.key(), keys);
  }
  AttentionPattern pattern{.form = Form::lists};
  pattern.block = at_place("block", [&] { return whole_number(object["block"]); });
  if (pattern.block < 1 || as_double(pattern.block) > kBlock.high)
    throw InputError("block: must be from 1 to {}, not {}", kBlock.high, pattern.block);
  if (object.contains("causal")) {
    if (!object["causal"].is_boolean()) throw InputError("causal: expected true or false");
    pattern.causal = object["causal"].get<bool>();
  }
  const Json& lists = object["key_blocks"];
  if (!lists.is_array() || lists.empty())
    throw InputError("key_blocks: expected a list for each query block");
  for (const Json& list : lists) {
    pattern.key_blocks.push_back(at_place(fmt::format("key_blocks[{}]", pattern.key_blocks.size()),
                                          [&] { return read_blocks(list, lists.size()); }));
  }
  return pattern;
}

// NAME, then the form's own size if it has one, then KEY=VALUE options, all joined by colons.
std::string read_term(AttentionPattern& pattern, std::string_view term) {
  const std::vector<std::string> parts = split(term, ':');
  std::string name = parts.empty() ? "" : lower(trim(parts.front()));
  Fields size;
  Fields options;
  if (name == "dense" || name == "causal") {
    pattern.causal = name == "causal";
  } else if (name == "sinks" || name == "window") {
    if (pattern.form == Form::all) pattern.form = Form::window;
    size.add(name, name == "sinks" ? pattern.sinks : pattern.window,
             {name == "sinks" ? 0.0 : 1.0, kLength.high}, "");
  } else if (name == "strided") {
    pattern.form = Form::strided;
    size.add(name, pattern.stride, kLength, "");
    options.add("block", pattern.block, kBlock, "");
  } else if (name == "block_sparse") {
    pattern = {.form = Form::block_sparse,
               .block = 64,
               .sinks = pattern.sinks,
               .window = pattern.window,
               .density = -1};
    options.add("block", pattern.block, kBlock, "");
    options.add("density", pattern.density, {0, 1}, "");
  } else if (name == "top_k") {
    pattern.form = Form::top_k;
    size.add(name, pattern.selector.keys, kLength, "");
    options.add("heads", pattern.selector.heads, {0, 1 << 10}, "");
    options.add("dtype", pattern.selector.dtype, "");
    options.add("width", pattern.selector.width, {1, 1 << 10}, "");
    options.add("block", pattern.block, kBlock, "");
  } else {
    throw unknown_name("form", name,
                       {"dense", "causal", "sinks", "window", "strided", "block_sparse", "top_k"});
  }
  std::size_t next = 1;
  if (!size.all().empty()) {
    if (parts.size() < 2) throw InputError("{0} needs a size, as in {0}:128", name);
    size.set(name, parts[next++]);
  }
  for (std::set<std::string> seen; next < parts.size(); ++next) {
    if (options.all().empty()) throw InputError("{} takes no option, but has '{}'", name, parts[next]);
    const Setting option = parse_setting(parts[next]);
    if (!seen.insert(option.first).second) throw InputError("{}: has '{}' twice", name, option.first);
    at_place(name, [&] { options.set(option.first, option.second); });
  }
  return name;
}

AttentionPattern parse_short(std::string_view text) {
  AttentionPattern pattern;
  const std::vector<std::string> terms = split(text, '+');
  std::set<std::string> names;
  for (const std::string& term : terms) names.insert(read_term(pattern, term));
  const std::size_t joined = names.count("sinks") + names.count("window") +
                             (names.contains("top_k") || names.contains("block_sparse") ? 1 : 0);
  if (terms.size() > std::max<std::size_t>(joined, 1))
    throw InputError(
        "'{}': only sinks and window can be joined by +, to each other and to top_k or block_sparse", text);
  if (names.contains("sinks") && pattern.window == 0)
    throw InputError("sinks need a window, as in sinks:4+window:1024");
  if (pattern.form == Form::block_sparse && pattern.window > 0 && pattern.window < pattern.block)
    throw InputError("window: {} is less than the block of {} that every query sees", pattern.window,
                     pattern.block);
  if (const auto& type = pattern.selector.dtype; type && *type != DType::fp8 && bits_of(*type) != 16)
    throw InputError("top_k: dtype: a selector works in fp8, bf16 or fp16, not {}", name_of(*type));
  if (pattern.density < 0) throw InputError("block_sparse needs a density, as in block_sparse:density=0.1");
  if (pattern.selector.keys % pattern.block != 0)
    throw InputError("top_k: {} keys are not whole blocks of {}", pattern.selector.keys, pattern.block);
  return pattern;
}

AttentionPattern parse_pattern(std::string_view text) {
  if (text.starts_with('{')) return parse_lists(text);
  std::error_code ignored;
  const bool short_form = text == "dense" || text == "causal";
  const bool path = text.find('/') != std::string_view::npos || lower(text).ends_with(".json") ||
                    std::filesystem::is_regular_file(text, ignored);
  if (short_form || !path) return parse_short(text);
  const std::string contents = read_text(text);
  return at_place(text, [&] { return parse_lists(contents); });
}

std::string text_of(const AttentionPattern& pattern) {
  const std::string block = pattern.block > 1 ? fmt::format(":block={}", pattern.block) : "";
  std::string band = (pattern.sinks > 0 ? fmt::format("sinks:{}+", pattern.sinks) : "") +
                     fmt::format("window:{}", pattern.window);
  const std::string joined = pattern.window > 0 ? '+' + band : "";
  const Selector& selector = pattern.selector;
  switch (pattern.form) {
    case Form::window:
      return band;
    case Form::strided:
      return fmt::format("strided:{}{}", pattern.stride, block);
    case Form::block_sparse:
      return fmt::format("block_sparse:block={}:density={}{}", pattern.block, pattern.density, joined);
    case Form::top_k:
      return fmt::format("top_k:{}:heads={}:width={}{}{}{}", selector.keys, selector.heads, selector.width,
                         block, selector.dtype ? fmt::format(":dtype={}", name_of(*selector.dtype)) : "",
                         joined);
    case Form::lists: {
      Json object{
          {"format_version", kFormatVersion}, {"block", pattern.block}, {"key_blocks", pattern.key_blocks}};
      if (pattern.causal) object["causal"] = *pattern.causal;
      return object.dump();
    }
    default:
      return pattern.causal.value_or(false) ? "causal" : "dense";
  }
}

}  // namespace

void add_fields(Fields& fields, std::shared_ptr<const AttentionPattern>& pattern) {
  fields.add({"pattern",
              "keys that each query visits: causal, dense, sinks:4+window:1024, strided:128, "
              "block_sparse:block=64:density=0.1, top_k:2048, or a JSON file of blocks",
              [&pattern](std::string_view text) {
                text = trim(text);
                pattern =
                    text.empty() ? nullptr : std::make_shared<const AttentionPattern>(parse_pattern(text));
              },
              [&pattern] { return pattern ? text_of(*pattern) : ""; }});
}

}  // namespace tilesim
