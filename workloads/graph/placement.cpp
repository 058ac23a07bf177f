#include "workloads/graph/placement.hpp"

#include <algorithm>

namespace tilesim {
namespace {

void parse_homes(std::string_view text, Placement& placement) {
  placement.homes = {};
  std::string list(trim(text));
  if (list.empty() || lower(list) == "none") return;
  // A sweep's values are parted by commas, so within one of them a semicolon does.
  std::ranges::replace(list, ';', ',');
  for (const std::string& item : split(list, ',')) {
    const std::size_t equals = item.find('=');
    if (equals == std::string::npos) throw InputError("'{}' is not ROLE=LEVEL[:SHARE]", item);
    const auto role = parse_name<Role>(item.substr(0, equals), "role");
    const std::string where = item.substr(equals + 1);
    const std::size_t colon = where.find(':');
    at_place(name_of(role), [&] {
      placement.homes[role].push_back(
          {std::string(trim(where.substr(0, colon))),
           colon == std::string::npos ? 1 : parse_number(where.substr(colon + 1))});
      check_shares(placement.homes[role]);
    });
  }
}

std::string homes_text(const Placement& placement) {
  std::vector<std::string> items;
  for (const Role role : all_values<Role>()) {
    for (const Home& home : placement.homes[role]) {
      items.push_back(fmt::format("{}={}", name_of(role), home.level));
      if (home.share != 1) items.back() += fmt::format(":{}", home.share);
    }
  }
  return join(items, ",");
}

}  // namespace

void add_fields(Fields& fields, Placement& placement) {
  fields.add({"place",
              "ROLE=LEVEL[:SHARE]: offloads weights, kv_cache, activations or optimizer to a slower memory "
              "tier, or pins them in a cache",
              [&placement](std::string_view text) { parse_homes(text, placement); },
              [&placement] { return homes_text(placement); }});
  Fields sized;
  sized.add("prefetch", placement.prefetch, {0, 0x1p50},
            "size of the buffer in main memory that offloaded data is prefetched into; 0 for none");
  Field prefetch = sized.all().front();
  prefetch.parse = [parse = prefetch.parse](std::string_view text) {
    parse(trim(text) == "0" ? "0 B" : text);
  };
  fields.add(std::move(prefetch));
}

void check_shares(const std::vector<Home>& homes) {
  double sum = 0;
  for (const Home& home : homes) {
    if (home.share < 0 || home.share > 1)
      throw InputError("the share in '{}' is {}, and must be from 0 to 1", home.level, home.share);
    sum += home.share;
  }
  if (sum > 1 + 1e-9) throw InputError("the shares add up to {:.6g}, which is more than 1", sum);
}

}  // namespace tilesim
