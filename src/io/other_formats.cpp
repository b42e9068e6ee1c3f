#include "io/other_formats.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/cells.hpp"

namespace rondo::io {
namespace {

struct Signature {
  std::string_view start;
  std::string_view format;  // The words to follow "is".
  std::string_view advice = "save the table as CSV or Parquet";
};

constexpr std::string_view kUseUtf8 = "save it as UTF-8";
constexpr std::string_view kUseEdgeTable = "save its edges as a table of sources and targets";

constexpr auto kBinaryFormats = std::to_array<Signature>({
    {"PAR1", "a Parquet file", "it must be a regular file, not compressed again or piped"},
    {"PK\x03\x04", "a zip archive or an Excel workbook (xlsx)", "unpack it, or save it as CSV"},
    {"\xD0\xCF\x11\xE0", "an Excel workbook (xls)", "save it as CSV"},
    {"ORC", "an ORC file"},
    {"Obj\x01", "an Avro file"},
    {"ARROW1", "a Feather or Arrow IPC file"},
    {"FEA1", "a Feather file"},
    {"\xFF\xFF\xFF\xFF", "an Arrow IPC stream"},
    {"SEQ\x06", "a Hadoop sequence file"},
    {"SQLite format", "an SQLite database"},
    {"\x89HDF", "an HDF5 file"},
    {"\x93NUMPY", "a NumPy array"},
    {"MATLAB ", "a MATLAB file"},
    {"\x80\x02", "a Python pickle"},
    {"\x80\x03", "a Python pickle"},
    {"\x80\x04", "a Python pickle"},
    {"\x80\x05", "a Python pickle"},
    {"\xFF\xFE", "UTF-16 text", kUseUtf8},
    {"\xFE\xFF", "UTF-16 text", kUseUtf8},
});

/// These are compared with the first line that is no comment, in lower case.
constexpr auto kTextFormats = std::to_array<Signature>({
    {"%%matrixmarket", "in Matrix Market format", kUseEdgeTable},
    {"@relation ", "in Weka's ARFF format"},
    {"<?xml", "XML, such as GraphML or GEXF"},
    {"<graphml", "in GraphML format", kUseEdgeTable},
    {"<gexf", "in GEXF format", kUseEdgeTable},
    {"<!doctype html", "a web page", "download the file itself"},
    {"<html", "a web page", "download the file itself"},
    {"version https://git-lfs", "a Git LFS pointer", "fetch the file with `git lfs pull`"},
    {"graph [", "in GML format", kUseEdgeTable},
    {"creator \"", "in GML format", kUseEdgeTable},
    {"*vertices", "in Pajek's format", kUseEdgeTable},
    {"*network", "in Pajek's format", kUseEdgeTable},
});

Error refusal(const std::string& file, const Signature& signature) {
  return bad_input("{}: is {}; {}", file, signature.format, signature.advice);
}

bool is_json(std::string_view line) {
  if (line == "{" || line == "[") return true;
  // A table's first cell may hold JSON too, but then a separator follows it.
  return (line.starts_with('{') || line.starts_with("[{")) &&
         line.find("\":") != std::string_view::npos &&
         line.find_first_of("\t\x01") == std::string_view::npos;
}

bool is_dot(std::string_view line) {
  return line.find('{') != std::string_view::npos &&
         (line.starts_with("digraph") || line.starts_with("graph ") || line.starts_with("strict "));
}

/// Whether the line is a label and at least three pairs of an index and a value: 1 3:0.5 7:1 9:1.
bool is_libsvm(std::string_view line) {
  const std::vector<std::string_view> words = split_at(line, " ");
  const auto is_pair = [](std::string_view word) {
    const std::vector<std::string_view> halves = split_at(word, ":");
    return halves.size() == 2 && (is_number(halves[0]) || halves[0] == "qid") &&
           is_number(halves[1]);
  };
  return words.size() > 3 && is_number(words[0]) &&
         std::all_of(words.begin() + 1, words.end(), is_pair);
}

}  // namespace

void refuse_binary(std::string_view head, const std::string& file) {
  // A header may begin with ORC or PAR1 too, but has no control characters.
  const bool is_binary = std::ranges::any_of(head.substr(0, 256), [](unsigned char c) {
    return c == 0 || c == 0xFF || (c > 2 && c < '\t') || (c > '\r' && c < ' ');
  });
  for (const Signature& signature : kBinaryFormats) {
    if (is_binary && head.starts_with(signature.start)) throw refusal(file, signature);
  }
  if (head.substr(0, head.find('\n')).find('\0') != std::string_view::npos) {
    throw bad_input("{}:1: is binary or UTF-16; save it as UTF-8 text", file);
  }
}

void refuse_other_text(std::string_view head, const std::string& file) {
  for (std::size_t number = 1; !head.empty(); ++number) {
    std::string_view line = head.substr(0, head.find('\n'));
    head.remove_prefix(std::min(line.size() + 1, head.size()));
    line = trim(line.substr(0, line.find_last_not_of('\r') + 1));
    const std::string start = to_lower(line.substr(0, 100));
    for (const Signature& signature : kTextFormats) {
      if (start.starts_with(signature.start)) throw refusal(file, signature);
    }
    if (is_blank(line, ' ')) continue;
    const std::string_view before_cr = line.substr(0, line.find('\r'));
    if (before_cr.size() < line.size() && std::ranges::count(before_cr, '"') % 2 == 0) {
      throw bad_input("{}:{}: its lines end in CR alone; save it with LF or CRLF", file, number);
    }
    if (line.starts_with('%') || line.starts_with('#')) continue;
    if (is_json(line)) throw refusal(file, {"", "JSON or JSON Lines"});
    if (is_dot(start)) throw refusal(file, {"", "in Graphviz's DOT format", kUseEdgeTable});
    if (is_libsvm(line)) {
      throw refusal(file, {"", "in libsvm format", "use a table with a column for each feature"});
    }
    return;
  }
}

}  // namespace rondo::io
