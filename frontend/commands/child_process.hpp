// The other programs that commands start.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tilesim::cli {

std::filesystem::path this_program();
// The words that run a Python program which is installed beside this one.
std::vector<std::string> python_command(const char* name);
// They point into `words`, and end in a null.
std::vector<char*> argv_of(std::vector<std::string>& words);
// "--kv-dtype"
std::string flag_of_key(std::string key);
// The path of a file that lasts as long as this process and its children.
std::string nameless_file(const std::string& text);
// Returns its exit status.
int wait_for(pid_t child, std::string_view name);

}  // namespace tilesim::cli
