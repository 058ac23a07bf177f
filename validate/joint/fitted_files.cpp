#include "validate/joint/fitted_files.hpp"

namespace tilesim {
namespace {

using Numbers = std::map<std::string, double>;

std::map<std::string, Numbers> numbers_by_home(const Parameters& parameters, Subject subject) {
  std::map<std::string, Numbers> homes;
  for (std::size_t index = 0; index < parameters.values.size(); ++index) {
    const Value& value = parameters.values[index];
    if (value.free && value.subject == subject) homes[value.home][value.key] = parameters.number_of(index);
  }
  return homes;
}

// With those numbers, and the fields that differ from `blank`'s.
template <class Part>
CalibrationFile file_of(const std::string& home, Part part, const Numbers& numbers) {
  Part blank;
  const Fields unset = fields_of(blank);
  const Fields fields = fields_of(part);
  for (const auto& [key, number] : numbers) *fields.find(key)->number = number;
  const std::string body = fields.toml([&](const Field& field) {
    return numbers.contains(field.key) || field.print() != unset.find(field.key)->print();
  });
  return {home + ".toml",
          fmt::format("# Written by tilesim-fit.\nformat_version = {}\n{}", kFormatVersion, body)};
}

}  // namespace

void adopt_evidence(Profile& profile, const Evidences& evidences) {
  for (const std::string& name : profile.lineage) {
    if (!evidences.contains(name)) continue;
    for (const auto& [family, evidence] : evidences.at(name))
      (family ? profile.evidence[*family] : profile.link_evidence) = evidence;
  }
}

std::vector<CalibrationFile> fitted_profiles(const Parameters& parameters, const Evidences& evidences) {
  std::map<std::string, Numbers> homes = numbers_by_home(parameters, Subject::profile);
  for (const auto& [home, evidence] : evidences) homes[home];
  std::vector<CalibrationFile> files;
  for (const auto& [home, numbers] : homes) {
    Profile profile{.lineage = {home}};
    adopt_evidence(profile, evidences);
    files.push_back(file_of(home, profile, numbers));
  }
  return files;
}

std::vector<CalibrationFile> fitted_stacks(const Parameters& parameters) {
  std::vector<CalibrationFile> files;
  for (const auto& [home, numbers] : numbers_by_home(parameters, Subject::stack))
    files.push_back(file_of(home, Stack{}, numbers));
  return files;
}

}  // namespace tilesim
