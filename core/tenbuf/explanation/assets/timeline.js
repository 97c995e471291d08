// Draws the timeline: the stacked buffers, the lanes of copies and moves, the axes, and the overview below.

const MARGIN = { left: 72, right: 28, top: 22, bottom: 24 };
const LANE_HEIGHT = 15;
const TICK_WIDTH = 6;
const COLUMN_WIDTH = 2;
const itemOfShape = new WeakMap();
let plot; // the scales and the bars of what is drawn

const highestOf = (profile, columns) => Math.max(1, ...columns.map((column) => profile.live[column.step]));

const layOut = memoized((profile, from, to, width, height) => {
  const lanes = [
    ["copies", profile.copies],
    ["moves", profile.moves],
  ].filter(([, items]) => items.length);
  const left = MARGIN.left;
  const right = Math.max(left + COLUMN_WIDTH, width - MARGIN.right);
  const axis = height - MARGIN.bottom;
  const floor = Math.max(MARGIN.top + 1, axis - lanes.length * LANE_HEIGHT - 5);
  const columns = columnsOf(profile, from, to, (right - left) / COLUMN_WIDTH);
  const most = highestOf(profile, columns);
  const x = (step) => Math.round(left + ((clamp(step, from, to) - from) / (to - from)) * (right - left));
  const y = (bytes) => Math.round(floor - (bytes / most) * (floor - MARGIN.top));
  const stepAt = (pixel) => from + ((pixel - left) / (right - left)) * (to - from);
  plot = { lanes, left, right, axis, floor, columns, most, x, y, stepAt, ...stackBars(profile, columns) };
  drawAxes();
  drawBars();
  drawLanes();
});

function drawTimeline() {
  const { profile, from, to, sizes } = state;
  const { width, height } = byId("timeline").getBoundingClientRect();
  layOut(profile, from, to, width, height, sizes);
  drawOverlay();
  drawOverview(profile, plot.left, plot.right, sizes);
  const x = (step) => plot.left + (step / profile.steps) * (plot.right - plot.left);
  const isZoomed = to - from < profile.steps;
  fill(byId("overview").lastChild, { x: x(from), y: 1, width: Math.max(2, x(to) - x(from)), height: 18 });
  byId("overview").lastChild.style.opacity = isZoomed ? 1 : 0.35;
}

function drawAxes() {
  const { profile, from, to } = state;
  const { left, right, axis, floor, most, x, y } = plot;
  const ticks = decimalTicks(from, to - 1, right - left).map((step) => [
    svg("line", { class: "grid", x1: x(step + 0.5), x2: x(step + 0.5), y1: axis, y2: axis + 8 }),
    svg("text", { x: x(step + 0.5), y: axis + 19, "text-anchor": "middle" }, step.toLocaleString("en")),
  ]);
  const title = (text, baseline) => svg("text", { x: left - 8, y: baseline, "text-anchor": "end" }, text);
  const laneTitles = plot.lanes.map(([name], at) => title(name, floor + 19 + at * LANE_HEIGHT));
  const middle = { x: (left + right) / 2, y: floor / 2, "text-anchor": "middle" };
  const content = profile.live[profile.peakStep]
    ? [byteAxis(most, y, left, right), peakMark()]
    : svg("text", middle, "This function holds no memory.");
  setChildren(byId("axes"), content, ticks, laneTitles, fill(title("op", axis + 19), { x: left - 36 }));
}

function peakMark() {
  const { profile, from, to } = state;
  const at = plot.x(profile.peakStep + 0.5);
  const isLeft = at < (plot.left + plot.right) / 2;
  const label = {
    class: "peak-label",
    x: at + (isLeft ? 8 : -8),
    y: 15,
    "text-anchor": isLeft ? "start" : "end",
  };
  return (
    profile.peakStep >= from &&
    profile.peakStep < to && [
      svg("line", { class: "peak-line", x1: at, x2: at, y1: 4, y2: MARGIN.top }),
      svg("text", label, `${offHeap(profile) ? "heap " : ""}peak ${spellSize(profile.peak)}`),
    ]
  );
}

// Returns a piece in pixels. A thick one leaves a line free above it, to set it off from the next.
function boxOf({ start, end, low, high }) {
  const top = plot.y(high);
  const bottom = plot.y(low);
  return { left: plot.x(start), right: plot.x(end), top: bottom - top > 3 ? top + 1 : top, bottom };
}

// Returns the path around the pieces of a bar: along their tops, and back along their bottoms.
function outline(pieces) {
  const boxes = pieces.map(boxOf);
  const tops = boxes.map(({ left, right, top }) => `${left} ${top} ${right} ${top}`);
  const bottoms = boxes.map(({ left, right, bottom }) => `${right} ${bottom} ${left} ${bottom}`);
  return boxes.length ? `M${[...tops, ...bottoms.reverse()].join(" ")}z` : "";
}

function shape(item, tag, attributes) {
  const node = svg(tag, { ...attributes, "data-item": item.id });
  itemOfShape.set(node, item);
  return node;
}

function drawBars() {
  const bars = plot.bars.filter((bar) => bar.pieces.some(({ low, high }) => plot.y(high) < plot.y(low)));
  const paths = bars.map(({ buffer, pieces, lacksParts }) =>
    shape(buffer, "path", { class: `bar ${lacksParts ? "rest" : buffer.color}`, d: outline(pieces) }),
  );
  const rest = svg("path", {
    class: "bar rest",
    d: plot.rest.pieces.map((piece) => outline([piece])).join(""),
  });
  const plain = bars.filter((bar) => !bar.buffer.parts.length);
  const notches = svg("path", { class: "notches", d: plain.flatMap(notchesOf).join("") });
  setChildren(byId("bars"), paths, rest, notches);
  setChildren(
    byId("labels"),
    plain
      .map((bar) => svg("g", { class: bar.buffer.color }, labelsOf(bar)))
      .filter((group) => group.firstChild),
  );
}

// Returns the parts of a bar's pieces that lie between two steps.
function piecesWithin({ pieces }, { start, end }) {
  const first = partitionPoint(pieces, (piece) => piece.end <= start);
  return pieces
    .slice(
      first,
      partitionPoint(pieces, (piece) => piece.start < end),
    )
    .map((piece) => ({ ...piece, start: Math.max(start, piece.start), end: Math.min(end, piece.end) }));
}

// Returns a path command for each step at which another value takes the buffer, unless they would crowd.
function notchesOf(bar) {
  const notches = [];
  let last = plot.x(bar.buffer.start);
  for (const value of bar.buffer.values.slice(1)) {
    const at = plot.x(value.start);
    const [box] = at - last >= 6 ? piecesWithin(bar, value).map(boxOf) : [];
    if (box?.left !== at) continue;
    notches.push(`M${at} ${box.bottom}v${-Math.min(5, (box.bottom - box.top) / 2)}`);
    last = at;
  }
  return notches;
}

// Returns labels for the values of a bar if those with room for one cover most of it, and else one for the whole.
function labelsOf(bar) {
  const { buffer } = bar;
  const size = spellSize(buffer.size);
  const width = ({ start, end }) => plot.x(end) - plot.x(start);
  if (plot.y(0) - plot.y(buffer.bytes) < 16) return [];
  const turns = buffer.values
    .map(({ name, start, turn }) => ({
      name,
      start: turn ? start : buffer.start,
      end: buffer.values[turn + 1]?.start ?? buffer.end,
    }))
    .filter((turn) => width(turn) > 0)
    .map((turn) => ({
      ...turn,
      label: label(piecesWithin(bar, turn), [joined(turn.name, size), turn.name]),
    }));
  const covered = turns.reduce((sum, turn) => sum + (turn.label ? width(turn) : 0), 0);
  return covered * 2 > width(buffer)
    ? turns.map((turn) => turn.label)
    : label(bar.pieces, [joined(buffer.title, size), buffer.title]);
}

// Returns the first of the texts that fits into the widest of the pieces.
function label(pieces, texts) {
  const box = maxBy(pieces.map(boxOf), ({ left, right }) => right - left);
  const room = box ? box.right - box.left - 8 : 0;
  const text = room > 12 && texts.find((each) => textWidth(each) <= room);
  return text && svg("text", { class: "label", x: box.left + 4, y: (box.top + box.bottom) / 2 + 4 }, text);
}

// Draws a tick for each copy or move. Where several would touch, the costliest stands for them.
function drawLanes() {
  const lanes = plot.lanes.map(([, items], lane) => {
    const slots = new Map();
    for (const item of items.filter(({ step }) => step >= state.from && step < state.to)) {
      const slot = Math.floor(plot.x(item.step + 0.5) / TICK_WIDTH);
      if (!slots.has(slot) || bytesOf(item.cost) > bytesOf(slots.get(slot).cost)) slots.set(slot, item);
    }
    return [...slots.values()].map((item) =>
      shape(item, "rect", { class: `tick ${item.color}`, ...tickBox(item, lane) }),
    );
  });
  setChildren(byId("lanes"), lanes);
}

function tickBox(item, lane) {
  const x = Math.floor(plot.x(item.step + 0.5) / TICK_WIDTH) * TICK_WIDTH;
  return { x, y: plot.floor + 10 + lane * LANE_HEIGHT, width: TICK_WIDTH - 1, height: 10 };
}

// Draws the selection and the moment.
function drawOverlay() {
  const { selection, from, to } = state;
  const { x, axis } = plot;
  const at = x(moment() + 0.5);
  const bar = plot.bars.find((each) => each.buffer === selection);
  const lane = plot.lanes.findIndex(([, items]) => items.includes(selection));
  const isInSight = (start, end = start + 1) => end > from && start < to;
  // The line under the axis also shows a buffer that is too small or too brief for a bar.
  const lifetime = selection?.kind === "buffer" &&
    isInSight(selection.start, selection.end) && {
      x: x(selection.start),
      y: axis + 2,
      width: Math.max(3, x(selection.end) - x(selection.start)),
      height: 3,
    };
  setChildren(
    byId("overlay"),
    bar && svg("path", { class: "outline", d: outline(bar.pieces) }),
    lifetime && svg("rect", { class: "lifetime", ...lifetime }),
    isInSight(moment()) &&
      svg("path", { class: "cursor", d: `M${at} ${axis + 6}V${MARGIN.top - 4}l-3 -5h6l-3 5` }),
    lane >= 0 && isInSight(selection.step) && svg("rect", { class: "outline", ...tickBox(selection, lane) }),
  );
}

const drawOverview = memoized((profile, left, right) => {
  const x = (step) => left + (step / profile.steps) * (right - left);
  const columns = columnsOf(profile, 0, profile.steps, (right - left) / COLUMN_WIDTH);
  const most = highestOf(profile, columns);
  const levels = columns.map(({ end, step }) => `V${18 - (16 * profile.live[step]) / most}H${x(end)}`);
  fill(byId("overview").firstChild, { d: `M${left} 18${levels.join("")}V18z` });
});
