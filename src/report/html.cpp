#include "report/html.hpp"

#include <array>
#include <cmath>

#include <nlohmann/json.hpp>

#include "io/json.hpp"

namespace rondo::report {
namespace {

constexpr const char* kNoValue = "–";

constexpr std::string_view kStyleSheet = R"(
* { box-sizing: border-box }
body { margin: 0; background: #f4f5f7; color: #1c2430;
  font: 14px/1.45 system-ui, -apple-system, "Segoe UI", Roboto, Helvetica, Arial, sans-serif }
main { max-width: 1200px; margin: 0 auto; padding: 32px 24px 48px }
h1 { margin: 0 0 8px; font-size: 26px; overflow-wrap: anywhere }
h2 { margin: 30px 0 12px; font-size: 18px }
h3 { margin: 0; font-size: 15px; overflow-wrap: anywhere }
p { margin: 2px 0 10px; color: #5d6878; font-size: 13px; overflow-wrap: anywhere }
.warning { margin: 12px 0 0; padding: 8px 12px; border-radius: 6px; background: #fff3d6; color: #6b4a00 }
.cards { display: grid; gap: 16px; grid-template-columns: repeat(2, minmax(0, 1fr)) }
.tiles { display: flex; flex-wrap: wrap; gap: 12px }
.tiles div { flex: 1; white-space: nowrap }
.card, .tiles div { padding: 14px 16px; border: 1px solid #dfe3e9; border-radius: 8px;
  background: #fff; break-inside: avoid }
.card { overflow-x: auto }
.full { grid-column: 1 / -1 }
.tiles p { margin: 0 }
.tiles b { font-size: 21px; font-weight: 600 }
.legend { display: flex; flex-wrap: wrap; gap: 2px 16px; margin-top: 6px; font-size: 12.5px }
i { display: inline-block; width: 10px; height: 10px; margin-right: 6px; border-radius: 2px }
svg { display: block; width: 100%; height: auto; font-size: 11.5px }
text { fill: #5d6878; text-anchor: middle; dominant-baseline: central }
text.end { text-anchor: end }
text.dark { fill: #1c2430 }
text.light { fill: #fff }
.grid { stroke: #e9ecf0 }
.guide { stroke: #9aa4b2; stroke-dasharray: 4 4 }
polyline { fill: none; stroke-width: 1.7; stroke-linejoin: round }
table { width: 100%; border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: 4px 8px; text-align: left; vertical-align: top; overflow-wrap: anywhere }
th { color: #5d6878; font-weight: 600; vertical-align: bottom }
td { border-top: 1px solid #e9ecf0 }
td:first-child { min-width: 9em }
.text { table-layout: fixed }
.numeric th + th, .numeric td + td { text-align: right; overflow-wrap: normal }
.numeric td + td { white-space: nowrap }
.marked { background: #fff3d6 }
@media (max-width: 800px) { .cards { grid-template-columns: minmax(0, 1fr) } }
@media print { body { background: #fff; print-color-adjust: exact } }
)";

/// Replaces invalid UTF-8, which a file's name may contain, with U+FFFD.
std::string as_utf8(std::string_view bytes) {
  using nlohmann::json;
  return json::parse(json(bytes).dump(-1, ' ', false, json::error_handler_t::replace));
}

}  // namespace

std::string Html::escape(std::string_view text) {
  std::string escaped;
  for (const unsigned char c : as_utf8(text)) {
    if (c < ' ' || c == 127) {
      escaped += "\uFFFD";
    } else if (c == '&' || c == '<' || c == '>' || c == '"' || c == '\'') {
      escaped += fmt::format("&#{};", int{c});
    } else {
      escaped += static_cast<char>(c);
    }
  }
  return escaped;
}

std::string shorten(std::string_view text, std::size_t most) {
  std::string whole = as_utf8(text);
  std::vector<std::size_t> starts;
  for (std::size_t i = 0; i < whole.size(); ++i) {
    if ((whole[i] & 0xC0) != 0x80) starts.push_back(i);
  }
  if (starts.size() <= most) return whole;
  return whole.substr(0, starts[(most - 1) / 2]) + "…" +
         whole.substr(starts[starts.size() - most / 2]);
}

std::string as_figure(double value) {
  if (!std::isfinite(value)) return kNoValue;
  const bool is_plain = value == 0 || (std::abs(value) >= 1e-3 && std::abs(value) < 1e4);
  return is_plain ? fmt::format("{:.4f}", value) : fmt::format("{:.2e}", value);
}

std::string as_count(double value) {
  if (!(value >= 0 && value < 1e15)) return as_figure(value);
  return fmt::format("{}", fmt::group_digits(std::llround(value)));
}

std::string as_percent(double share) {
  return std::isfinite(share) ? fmt::format("{:.1f}%", 100 * share) : kNoValue;
}

std::string as_duration(double seconds) {
  if (!(seconds >= 0 && seconds < 1e9)) return kNoValue;
  if (seconds < 0.9995) return fmt::format("{:.3g} ms", 1e3 * seconds);
  if (seconds < 60) return fmt::format("{:.3g} s", seconds);
  const long whole = std::lround(seconds);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole % 3600 / 60);
}

std::string colour_of(std::size_t index) {
  constexpr std::array first{"#2a6fdb", "#e8772e", "#1f9d72", "#c93f6b", "#7c5cc9",
                             "#c9a116", "#27a9c9", "#8a5a3c", "#66727f", "#8ab833"};
  if (index < first.size()) return first[index];
  return fmt::format("hsl({},55%,{}%)", index * 137 % 360, index % 2 == 0 ? 38 : 62);
}

Html swatch(std::size_t colour, std::string_view name) {
  return Html::of(R"(<span><i style="background:{}"></i>{}</span>)", colour_of(colour),
                  shorten(name, 60));
}

Html Table::html() const {
  if (rows.empty()) return {};
  Html html = Html::of(R"(<table class="{}"><tr>)", is_numeric ? "numeric" : "text");
  for (const Html& cell : head) html += Html::of("<th>{}</th>", cell);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    html += i < marked_rows ? Html::of("</tr>\n<tr class=\"marked\">") : Html::of("</tr>\n<tr>");
    for (const Html& cell : rows[i]) html += Html::of("<td>{}</td>", cell);
  }
  return html + Html::of("</tr></table>\n");
}

Html card(std::string_view title, std::string_view note, const Html& body, Width width) {
  if (body.empty()) return {};
  return Html::of("<div class=\"card{}\"><h3>{}</h3><p>{}</p>\n{}</div>\n",
                  width == Width::full ? " full" : "", title, note, body);
}

Html section(std::string_view title, const Html& cards) {
  if (cards.empty()) return {};
  return Html::of("<h2>{}</h2>\n<div class=\"cards\">\n{}</div>\n", title, cards);
}

std::string document(std::string_view title, const Html& body) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0} · Rondo</title>
<style>{1}</style>
</head>
<body><main>
<h1>{0}</h1>
{2}</main></body>
</html>
)",
                     Html(title).markup(), kStyleSheet, body.markup());
}

}  // namespace rondo::report
