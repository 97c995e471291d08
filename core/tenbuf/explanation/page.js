"use strict";
// Text from the input reaches the page only through `append` and `textContent`, so it stays text.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const ROW = 18, LEFT = 78, RIGHT = 28, CHART = 130, LANE = 16, POOL = 150, MIN_STEPS = 8, LIST_CHUNK = 200;
const NEAR_PEAK = 0.999;
const state = { profile: null, from: 0, to: 1, chosen: null };

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("chart").namespaceURI, tag), attributes, children);

function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(count, 1)) / 10));
  return `${+(count / 1024 ** power).toFixed(1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

// A listing that holds only the rows in sight.
class Pane {
  constructor(id, lines, onLine, copies) {
    Object.assign(this, { box: byId(id), rows: html("div", {}), lines, onLine, copies, lit: new Set() });
    this.rows.style.height = `${lines.length * ROW}px`;
    this.box.append(this.rows);
    this.box.onscroll = () => this.draw();
  }

  draw() {
    const first = Math.floor(this.box.scrollTop / ROW);
    const shown = this.lines.slice(first, first + Math.ceil(this.box.clientHeight / ROW) + 1);
    this.rows.style.paddingTop = `${first * ROW}px`;
    this.rows.replaceChildren(...shown.map((text, at) => this.row(first + at + 1, text)));
  }

  row(line, text) {
    const kinds = `row${this.lit.has(line) ? " lit" : ""}${this.copies.has(line) ? " copies" : ""}`;
    const onclick = () => getSelection().isCollapsed && this.onLine(line);
    return html("div", { class: kinds, onclick }, html("i", {}, line), text);
  }

  light(lines, scrolls) {
    this.lit = new Set(lines);
    if (scrolls && lines[0]) this.reveal(lines[0], lines);
    this.draw();
  }

  reveal(line, others = [line]) {
    const low = Math.min(...others), high = Math.max(...others), height = this.box.clientHeight;
    const middle = (high - low + 1) * ROW <= height ? (low + high) / 2 : line;
    this.box.scrollTop = (middle - 0.5) * ROW - height / 2;
  }
}

const copies = data.findings.filter((finding) => finding.kind === "copy");
const lineOf = (finding) => finding.notes[0]?.location.line;
const source = new Pane("source", data.source, chooseSourceLine, new Set(copies.map(lineOf)));
const output = new Pane("output", data.output, chooseOutputLine, new Set(copies.map((each) => each.output_line)));
const holdingOf = new Map();
for (const profile of data.profiles) {
  profile.parts = profile.holdings.flatMap((holding) => holding.parts);
  for (const holding of [...profile.holdings, ...profile.parts]) {
    if (holding.finding !== null) holdingOf.set(data.findings[holding.finding], holding);
  }
  const steps = new Map(profile.lines.map((line, step) => [line, step]).reverse());
  profile.stepOf = (finding) => steps.get(finding.output_line);
}

function findingWhere(isThere) {
  return copies.find(isThere) ?? data.findings.find(isThere);
}

function chooseSourceLine(line) {
  const finding = findingWhere((each) => lineOf(each) === line);
  if (finding) return choose(finding, source);
  source.light([line], false);
  output.light(data.origins.flatMap((origin, at) => (origin === line ? [at + 1] : [])), true);
}

function chooseOutputLine(line) {
  const finding = findingWhere((each) => each.output_line === line);
  if (finding) return choose(finding, output);
  showLine(line, output);
}

function showLine(line, clicked) {
  output.light([line], clicked !== output);
  source.light([data.origins[line - 1]], true);
}

function choose(finding, clicked) {
  const holding = holdingOf.get(finding);
  const profile = data.profiles.find((each) => each.stepOf(finding) !== undefined) ?? state.profile;
  state.chosen = holding ?? finding;
  if (profile !== state.profile) showProfile(profile);
  const step = profile.stepOf(finding), width = state.to - state.from;
  if (step >= state.to || (holding?.end ?? step + 1) <= state.from) zoom(step - width / 2, step + width / 2);
  else drawMemory();
  const link = (label, pane, line) => html("button", { onclick: () => pane.reveal(line) }, label);
  byId("reason").replaceChildren(
    html("h2", { class: finding.kind }, `${finding.kind} in ${finding.function}`),
    html("p", {}, finding.message),
    html("p", { class: "faint" }, finding.detail + (holding?.offset == null ? "" : `, at offset ${holding.offset}`)),
    ...finding.notes.map(({ label, location }) => link(`line ${location.line}: ${label}`, source, location.line)),
    ...(holding ? [link(`output line ${lastLine(holding)}: held until here`, output, lastLine(holding))] : []),
    ...finding.mends.map((mend) => html("p", { class: "mend" }, `Mend: ${mend.message}`)),
  );
  source.light(finding.notes.map((note) => note.location.line), clicked !== source);
  output.light([finding.output_line, ...(holding ? [lastLine(holding)] : [])], clicked !== output);
  for (const button of byId("findings").querySelectorAll("button")) {
    button.classList.toggle("chosen", button.finding === finding);
  }
}

const lastLine = (holding) => state.profile.lines[holding.end - 1];

function chooseHolding(holding) {
  if (holding.finding !== null) return choose(data.findings[holding.finding]);
  state.chosen = holding;
  drawMemory();
  byId("reason").replaceChildren(
    html("h2", { class: "allocation" }, holding.name),
    html("p", {}, `A call allocates these ${holding.size}.`),
  );
  showLine(state.profile.lines[holding.start]);
}

function findingButton(finding, ...children) {
  return Object.assign(html("button", { onclick: () => choose(finding) }, ...children), { finding });
}

function listGroup(group) {
  const [first, ...others] = group.findings.map((number) => data.findings[number]);
  const what = others.length ? `${others.length + 1} ${first.kind === "copy" ? "copies" : "allocations"}` : first.kind;
  const entry = html("div", {}, findingButton(first, html("b", { class: first.kind }, `${group.cost} · ${what}`), first.message));
  if (!others.length) return entry;
  const details = html("details", {}, html("summary", {}, `${others.length} more like it`));
  const more = html("button", { class: "faint", onclick: listMore }, "Show more");
  function listMore() {
    const chunk = others.splice(0, LIST_CHUNK);
    details.append(...chunk.map((each) => findingButton(each, `${each.cost} · ${each.subject} · line ${lineOf(each)}`)), more);
    if (!others.length) more.remove();
  }
  details.addEventListener("toggle", listMore, { once: true });
  entry.append(details);
  return entry;
}

function usage(holdings, steps) {
  const live = new Float64Array(steps + 1);
  for (const { start, end, bytes } of holdings) {
    live[start] += bytes;
    live[end] -= bytes;
  }
  for (let step = 1; step <= steps; step++) live[step] += live[step - 1];
  return live;
}

// A pool flattens the curve, so of the steps at about the peak, take the one that uses most of it.
function fullestStep({ live, used, peak_step }) {
  const isAtPeak = (step) => live[step] >= live[peak_step] * NEAR_PEAK;
  return used.reduce((best, held, step) => (isAtPeak(step) && held > used[best] ? step : best), peak_step);
}

function showProfile(profile) {
  state.profile = profile;
  profile.live ??= usage(profile.holdings, profile.lines.length);
  profile.used ??= usage(profile.parts, profile.lines.length);
  profile.marked ??= fullestStep(profile);
  profile.copies ??= copies.filter((each) => profile.stepOf(each) !== undefined);
  byId("function").selectedIndex = data.profiles.indexOf(profile);
  byId("hint").textContent = [
    "Live bytes, op by op. Drag to zoom.",
    profile.parts.length ? "Green is in use within a pool or an arena." : "",
    profile.is_static ? "" : "Unknown sizes are drawn as 64.",
  ].join(" ");
  zoom(0, Infinity);
}

function zoom(from, to) {
  const steps = state.profile.lines.length, width = Math.min(steps, Math.max(MIN_STEPS, Math.ceil(to - from)));
  state.from = Math.max(0, Math.min(steps - width, Math.floor(from)));
  state.to = state.from + width;
  drawMemory();
}

const plotWidth = () => byId("chart").clientWidth - LEFT - RIGHT;
const stepAt = (x) => state.from + ((x - LEFT) / plotWidth()) * (state.to - state.from);
const isInSight = (holding) => holding.end > state.from && holding.start < state.to;

function drawMemory() {
  const { from, to, profile } = state, scale = plotWidth() / (to - from);
  const x = (step) => LEFT + (Math.max(from, Math.min(to, step)) - from) * scale;
  drawChart(x);
  const pools = profile.holdings.filter((each) => each.parts.some((part) => part.offset !== null && isInSight(part)));
  const loose = [...profile.holdings, ...profile.parts.filter((part) => part.offset === null)];
  byId("lifetimes").replaceChildren(
    html("h2", {}, loose.length ? "Lifetimes of buffers" : "This function allocates nothing."),
    drawLanes(loose.filter(isInSight), x),
    ...pools.flatMap((pool) => [html("h2", {}, `Offsets in ${pool.name} of ${pool.size}`), drawPool(pool, x)]),
  );
}

function axis(most, y, x) {
  return [0, most / 2, most].flatMap((level) => [
    svg("line", { class: "grid", x1: LEFT, x2: x(Infinity), y1: y(level), y2: y(level) }),
    svg("text", { x: LEFT - 6, y: y(level) + 4, "text-anchor": "end" }, bytes(level)),
  ]);
}

function drawChart(x) {
  const { from, to, profile } = state, floor = CHART - 32, most = profile.live[profile.peak_step];
  const y = (level) => floor - (Math.min(level, most) / (most || 1)) * (floor - 18);
  function area(live, kinds) {
    let path = `M${LEFT} ${floor}`;
    for (let step = from; step < to; step++) {
      if (step === from || live[step] !== live[step - 1]) path += `H${x(step)}V${y(live[step])}`;
    }
    return svg("path", { class: kinds, d: `${path}H${x(to)}V${floor}` });
  }
  const shapes = [...axis(most, y, x), area(profile.live, "area")];
  if (profile.parts.length) shapes.push(area(profile.used, "area part"));
  if (most && profile.marked >= from && profile.marked < to) {
    const at = x(profile.marked + 0.5), isLeft = at < LEFT + plotWidth() / 2;
    const label = { class: "name", x: at + (isLeft ? 5 : -5), y: 12, "text-anchor": isLeft ? "start" : "end" };
    const inUse = profile.parts.length ? `; ${bytes(profile.used[profile.marked])} in use at offsets` : "";
    shapes.push(svg("line", { class: "peak", x1: at, x2: at, y1: 2, y2: floor }), svg("text", label, `peak ${profile.peak}${inUse}`));
  }
  shapes.push(svg("text", { x: LEFT - 6, y: floor + 16, "text-anchor": "end" }, "copies"));
  shapes.push(svg("text", { x: LEFT - 6, y: CHART - 2, "text-anchor": "end" }, "output line"));
  for (const [share, anchor] of [[0, "start"], [0.25, "middle"], [0.5, "middle"], [0.75, "middle"], [1, "end"]]) {
    const step = Math.min(to - 1, Math.floor(from + share * (to - from)));
    shapes.push(svg("text", { x: x(step + 0.5), y: CHART - 2, "text-anchor": anchor }, profile.lines[step]));
  }
  const ticks = svg("g", {});
  for (const copy of profile.copies) {
    const step = profile.stepOf(copy), width = profile.copies.length > 40 && to - from > 400 ? 2 : 6;
    if (step < from || step >= to) continue;
    const box = { x: x(step + 0.5) - width / 2, y: floor + 6, width, height: 12, onclick: () => choose(copy) };
    ticks.append(svg("rect", { ...box, class: copy === state.chosen ? "tick chosen" : "tick" }, svg("title", {}, copy.message)));
  }
  byId("chart").replaceChildren(...shapes, ticks);
}

function drawBar(picture, holding, x, top, height, kinds) {
  const left = x(holding.start), width = Math.max(2, x(holding.end) - left);
  const label = `${holding.name} · ${holding.size}`, fits = (text) => text.length * 6.4 + 6 <= width;
  const box = { x: left, y: top, width, height, onclick: () => chooseHolding(holding) };
  const title = svg("title", {}, `${label} · ${holding.type}`);
  picture.append(svg("rect", { ...box, class: holding === state.chosen ? `${kinds} chosen` : kinds }, title));
  const brief = holding.name.replace(/ and (\d+) more in turn$/, " +$1");
  const text = height >= 11 && [label, `${brief} · ${holding.size}`, brief, holding.size].find(fits);
  if (text) picture.append(svg("text", { class: "name", x: left + 3, y: top + height / 2 + 4 }, text));
}

function drawLanes(holdings, x) {
  const picture = svg("svg", {}), ends = [];
  for (const holding of holdings.sort((a, b) => a.start - b.start)) {
    const free = ends.findIndex((end) => end <= holding.start), lane = free < 0 ? ends.length : free;
    ends[lane] = holding.end;
    drawBar(picture, holding, x, lane * LANE + 1, LANE - 2, "bar");
  }
  picture.setAttribute("height", ends.length * LANE + 6);
  return picture;
}

function drawPool(pool, x) {
  const y = (offset) => 8 + POOL * (1 - offset / (pool.bytes || 1));
  const picture = svg("svg", { height: POOL + 16 }, ...axis(pool.bytes, y, x));
  for (const part of pool.parts.filter((each) => each.offset !== null && isInSight(each))) {
    const top = y(part.offset + part.bytes);
    drawBar(picture, part, x, top, Math.max(2, y(part.offset) - top), "bar part");
  }
  return picture;
}

byId("chart").onpointerdown = (down) => {
  const chart = byId("chart"), xOf = (event) => event.clientX - chart.getBoundingClientRect().left;
  if (down.target.classList.contains("tick") || !state.profile) return;
  const start = xOf(down), brush = svg("rect", { class: "brush", y: 0, height: CHART });
  chart.append(brush);
  chart.setPointerCapture(down.pointerId);
  chart.onpointermove = (move) => fill(brush, { x: Math.min(start, xOf(move)), width: Math.abs(xOf(move) - start) }, []);
  chart.onpointerup = (up) => {
    chart.onpointermove = chart.onpointerup = null;
    brush.remove();
    const [low, high] = [start, xOf(up)].sort((a, b) => a - b);
    if (high - low > 4) zoom(stepAt(low), stepAt(high));
    else showLine(state.profile.lines[Math.max(state.from, Math.min(state.to - 1, Math.floor(stepAt(low))))]);
  };
};

function start() {
  document.title = `${data.filename} · tenbuf explain`;
  for (const name of ["filename", "peak", "allocated", "copied"]) byId(name).textContent = data[name];
  byId("caveats").textContent = data.caveats.length ? `Not exact: ${data.caveats.join("; ")}.` : "";
  for (const group of data.groups) byId("findings").append(listGroup(group));
  for (const each of data.profiles) byId("function").append(html("option", {}, `${each.function} · ${each.peak}`));
  byId("reason").append(html("p", {}, "The output has no copy and no allocation."));
  byId("memory").hidden = !data.profiles.length;
  if (data.profiles.length) showProfile(data.profiles[0]);
  byId("function").onchange = (event) => showProfile(data.profiles[event.target.selectedIndex]);
  byId("to-all").onclick = () => zoom(0, Infinity);
  byId("to-peak").onclick = () => {
    const { marked, lines } = state.profile, reach = Math.min(100, lines.length / 4);
    zoom(marked - reach, marked + reach);
    showLine(lines[marked]);
  };
  const costliest = data.groups.map((group) => data.findings[group.findings[0]]);
  const first = costliest.find((each) => each.kind === "copy") ?? costliest[0];
  if (first) choose(first);
  if (data.profiles.length && state.profile !== data.profiles[0]) showProfile(data.profiles[0]);
  window.onresize = () => {
    if (state.profile) drawMemory();
    source.draw();
    output.draw();
  };
  window.onresize();
}
start();
