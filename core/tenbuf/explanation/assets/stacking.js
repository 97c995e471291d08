// Stacks the live buffers, in steps and bytes. Bars lie one on another, so no two overlap.

const MAX_BARS = 2000;

// The heap goes at the bottom, long-lived buffers first, where they move the others least. A pool's parts go by offset.
const stackingOrder = (a, b) =>
  b.isHeap - a.isHeap ||
  (a.offset ?? Infinity) - (b.offset ?? Infinity) ||
  b.end - b.start - (a.end - a.start) ||
  a.start - b.start;

// Returns the buffers that are live at a step, bottom first, with each pool ahead of its parts.
function stackAt(profile, step, order = stackingOrder) {
  const live = (buffers) => buffers.filter((buffer) => isLive(buffer, step)).sort(order);
  return live(profile.allocations).flatMap((buffer) => [buffer, ...live(buffer.parts)]);
}

// Returns at most `most` columns that cover the steps. Each shows its fullest step, so that no peak is lost.
function columnsOf(profile, from, to, most) {
  const width = Math.ceil((to - from) / most);
  const columns = [];
  for (let start = from; start < to; start += width) {
    const end = Math.min(to, start + width);
    columns.push({ start, end, step: profile.fullestStep(start, end) });
  }
  return columns;
}

// Returns a bar for each buffer that a column shows, and `rest`, which stands for the least of them if there are
// too many. A bar's `pieces` are boxes {start, end, low, high}.
function stackBars(profile, columns) {
  const columnFrom = (step) => partitionPoint(columns, (column) => column.step < step);
  const area = (bar) => bar.buffer.bytes * (bar.last - bar.first);
  const shown = profile.buffers
    .map((buffer) => ({ buffer, first: columnFrom(buffer.start), last: columnFrom(buffer.end), pieces: [] }))
    .filter((bar) => area(bar) > 0)
    .sort((a, b) => area(b) - area(a));
  const bars = new Map(shown.slice(0, MAX_BARS).map((bar) => [bar.buffer, bar]));
  for (const { buffer } of shown.slice(MAX_BARS)) {
    if (bars.has(buffer.pool)) bars.get(buffer.pool).lacksParts = true;
  }
  const inOrder = (buffers) =>
    buffers
      .filter((buffer) => bars.has(buffer))
      .sort(stackingOrder)
      .map((buffer) => bars.get(buffer));

  const tops = columns.map(() => 0);
  const stacked = [];
  const rest = { pieces: [] };
  for (const bar of inOrder(profile.allocations)) {
    const floors = [...tops];
    const partTops = [...tops];
    const parts = inOrder(bar.buffer.parts);
    for (let at = bar.first; at < bar.last; at++)
      addPiece(bar, columns[at], floors[at], (tops[at] += bar.buffer.bytes));
    for (const part of parts) {
      for (let at = Math.max(part.first, bar.first); at < Math.min(part.last, bar.last); at++) {
        const low = Math.max(partTops[at], floors[at] + (part.buffer.offset ?? 0));
        addPiece(part, columns[at], low, (partTops[at] = Math.min(tops[at], low + part.buffer.bytes)));
      }
    }
    stacked.push(bar, ...parts);
  }
  columns.forEach((column, at) => addPiece(rest, column, tops[at], profile.live[column.step]));
  return { bars: stacked, rest };
}

function addPiece({ pieces }, { start, end }, low, high) {
  const last = pieces.at(-1);
  if (last?.end === start && last.low === low && last.high === high) last.end = end;
  else if (high > low) pieces.push({ start, end, low, high });
}
