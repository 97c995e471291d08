// Ticks for the axes. They are round numbers, spaced so that their labels cannot meet.

const BYTE_TICK_GAP = 26;
const TICK_GAP = 80; // the least pixels between ticks, upwards and sideways

function multiples(stride, from, to) {
  const ticks = [];
  for (let count = Math.ceil(from / stride); count * stride <= to; count++) ticks.push(count * stride);
  return ticks;
}

// Returns multiples of a power of two, for an axis from 0 to `most` bytes that is `pixels` long.
function byteTicks(most, pixels) {
  return multiples(2 ** Math.max(0, Math.ceil(Math.log2((most * BYTE_TICK_GAP) / pixels))), 0, most);
}

// Returns multiples of 1, 2 or 5 times a power of ten, and of no less than `finest`.
function decimalTicks(from, to, pixels, finest = 1) {
  const least = Math.max(finest, ((to - from) * TICK_GAP) / pixels);
  const power = 10 ** Math.floor(Math.log10(least));
  return multiples(power * [1, 2, 5, 10].find((factor) => factor * power >= least), from, to);
}

// Returns the grid lines and labels of a vertical axis of bytes. `y` maps bytes to pixels.
function byteAxis(most, y, left, right) {
  return byteTicks(most, y(0) - y(most)).map((level) => [
    svg("line", { class: "grid", x1: left - 4, x2: right, y1: y(level), y2: y(level) }),
    svg("text", { x: left - 8, y: y(level) + 4, "text-anchor": "end" }, spellBytes(level, 2)),
  ]);
}

const measuringContext = html("canvas", {}).getContext("2d");
measuringContext.font = "11px system-ui, sans-serif"; // as `svg text` in page.css
const textWidth = (text) => measuringContext.measureText(text).width;
