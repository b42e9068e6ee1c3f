// Small functions on the cells and lines of delimited text.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/numbers.hpp"

namespace rondo::io {

using Cells = std::span<const std::string_view>;

/// Returns the text without the spaces around it, including no-break spaces.
std::string_view trim(std::string_view text);

/// Whether a cell must be written in quotes to be read back as it is.
bool needs_quotes(std::string_view cell, char separator = '\t');
/// Returns text as a cell of a file, which is in quotes if it needs them.
std::string as_cell(std::string_view text, char separator = '\t');

/// Returns the length of any byte order mark in `head`, the first bytes of a file. Throws if they
/// show that the file is not UTF-8 text.
std::size_t start_of_text(std::string_view head, const std::string& file);

/// Whether a line holds only separators, spaces and quotes, as a spreadsheet's empty rows do.
bool is_blank(std::string_view line, char separator);

/// Whether a cell is one of the usual markers of a missing value, such as NA.
bool looks_missing(std::string_view cell);

/// Splits a cell that holds a list, and puts the values that are not empty in `values`. With
/// `allows_brackets`, the list may be spelled as Python and JSON do: ['a', 'b'].
void split_list(std::string_view cell, std::string_view separator, bool allows_brackets,
                std::vector<std::string_view>& values);

}  // namespace rondo::io
