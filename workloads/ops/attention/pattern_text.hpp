// Attention patterns as a user writes them.
#pragma once

#include <memory>

#include "support/fields.hpp"

namespace tilesim {

struct AttentionPattern;

// The key `pattern`. What it prints, it parses back to the same pattern, without needing any file.
void add_fields(Fields& fields, std::shared_ptr<const AttentionPattern>& pattern);

}  // namespace tilesim
