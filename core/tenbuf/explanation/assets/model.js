// The report as items that can be selected: buffers, copies, moves, constants, rewrites and lines.
//
// An item has a `kind`, a `name` and an `id`. One that is an op also has its `profile` and its `step` there.
// `notes` and `outputNotes` are its lines in the input and the output, as {line, label}.

const HUES = 9; // as `.hue0` and its kin in page.css
const texts = { input: data.source, output: data.output };
const isLive = ({ start, end }, step) => start <= step && step < end;
const spellLine = (line) => line && `line ${line}`;
const unlabelled = (lines) => lines.filter(Boolean).map((line) => ({ line, label: "" }));
const flatNotes = (notes) => notes.map(({ label, location }) => ({ label, line: location.line }));

// Gives each buffer the hue that has been free for longest, so that bars that touch seldom look alike.
function colorBuffers(buffers) {
  const largest = buffers.reduce((most, { size }) => (size > most ? size : most), 0);
  const hues = Array.from({ length: HUES }, (_, number) => ({ name: `hue${number}`, busyUntil: 0 }));
  for (const buffer of buffers.toSorted((a, b) => a.start - b.start)) {
    const hue = maxBy(hues.slice(0, -2), (each) => -each.busyUntil); // The last two were just used.
    buffer.color = buffer.parts.length ? "pool" : hue.name;
    if (buffer.parts.length || buffer.size < largest / 100) continue; // too thin to be seen
    hue.busyUntil = Math.max(hue.busyUntil, buffer.end);
    hues.push(...hues.splice(hues.indexOf(hue), 1));
  }
}

function bytesByStep(buffers, steps) {
  const held = new Float64Array(steps + 1);
  for (const { start, end, bytes } of buffers) {
    held[start] += bytes;
    held[end] -= bytes;
  }
  for (let step = 1; step < steps; step++) held[step] += held[step - 1];
  return held;
}

// One function's memory over time. A step is an op.
class Profile {
  #sizes;
  #usage;
  #changes;

  constructor(record) {
    Object.assign(this, {
      record,
      name: record.function,
      id: record.function,
      lines: record.lines,
      steps: record.lines.length,
    });
    Object.assign(this, {
      buffers: [],
      copies: [],
      moves: [],
      item: { kind: "function", id: "function", profile: this },
    });
    this.allocations = record.holdings.map((holding) => this.addBuffer(holding, null));
    colorBuffers(this.buffers);
  }

  addBuffer(holding, pool) {
    const { type, start, end } = holding;
    const number = this.buffers.length;
    const used = holding.values.length ? holding.values : [holding];
    const values = used.map((value, turn) => ({ type, ...value, turn, line: value.location?.line }));
    const buffer = {
      kind: "buffer",
      id: `buffer:${number}`,
      profile: this,
      holding,
      pool,
      values,
      type,
      start,
      end,
      name: values[0].name,
      title: values[0].name + (values.length > 1 ? ` +${values.length - 1}` : ""),
      line: values[0].line,
      size: holding.size,
      offset: holding.offset,
      isHeap: (pool?.holding ?? holding).is_heap,
      finding: data.findings[holding.finding],
    };
    this.buffers.push(buffer);
    buffer.parts = holding.parts.map((part) => this.addBuffer(part, buffer));
    return buffer;
  }

  // Returns the bytes at each step, at the present sizes: `live` in all, on the `heap`, and `used` by parts of pools.
  // It also gives each buffer its `bytes`.
  get usage() {
    if (this.#sizes === sizesInUse) return this.#usage;
    for (const buffer of this.buffers) buffer.bytes = bytesOf(buffer.size);
    const onHeap = this.allocations.filter((buffer) => buffer.isHeap);
    const parts = this.buffers.filter((buffer) => buffer.pool);
    const [live, heap, used] = [this.allocations, onHeap, parts].map((buffers) =>
      bytesByStep(buffers, this.steps),
    );
    this.#sizes = sizesInUse;
    this.#usage = { live, heap, used };
    const peakStep = this.fullestStep(0, this.steps);
    const { isKnown } = sumOf(onHeap.map((buffer) => buffer.size));
    return Object.assign(this.#usage, { peakStep, peak: { value: heap[peakStep], isKnown } });
  }

  get live() {
    return this.usage.live;
  }
  get peak() {
    return this.usage.peak;
  }
  get peakBytes() {
    return this.peak.value;
  }
  get peakStep() {
    return this.usage.peakStep;
  }

  // Returns the step with the fullest heap. Among equals, other memory decides, and then the use of the pools.
  fullestStep(start, end) {
    const { live, heap, used } = this.usage;
    let best = start;
    for (let step = start + 1; step < end; step++) {
      if ((heap[step] - heap[best] || live[step] - live[best] || used[step] - used[best]) > 0) best = step;
    }
    return best;
  }

  // Returns the steps at which a buffer or a value comes or goes, or data is moved, in order.
  get changes() {
    const spans = () =>
      this.buffers.flatMap((buffer) => [
        buffer.start,
        buffer.end,
        ...buffer.values.map((value) => value.start),
      ]);
    const ops = () => [...this.copies, ...this.moves].map((item) => item.step);
    return (this.#changes ??= Uint32Array.from(new Set([...spans(), ...ops()])).sort());
  }

  inputLine(step) {
    return data.origins[this.lines[step] - 1];
  }

  // Returns the text of a step's op: its line of the input, or else of the output.
  textAt(step) {
    return (texts.input[this.inputLine(step) - 1] ?? texts.output[this.lines[step] - 1] ?? "").trim();
  }
}

const EMPTY_MODULE = { function: "the module", holdings: [], lines: [1], peak: 0 };
const recorded = data.profiles.filter((record) => record.lines.length);
const profiles = (recorded.length ? recorded : [EMPTY_MODULE]).map((record) => new Profile(record));

// Returns the bytes that a function holds in a workspace or on the stack, at its peak.
const offHeap = (profile) => profile.live[profile.peakStep] - profile.peakBytes;
const highestEntry = () =>
  maxBy(profiles, (profile) => (profile.record.is_entry ? profile.live[profile.peakStep] : -1));

// Functions of nested modules may share a name; their ids differ.
const profilesByName = Map.groupBy(profiles, (profile) => profile.name);
for (const namesakes of profilesByName.values())
  namesakes.slice(1).forEach((profile, at) => (profile.id += `.${at + 2}`));
for (const buffer of profiles.flatMap((profile) => profile.buffers))
  buffer.callee = profilesByName.get(buffer.holding.callee)?.[0];

// For each line of the output, the {profile, step} of the first op on it.
const opOfLine = [];
for (const profile of profiles) profile.lines.forEach((line, step) => (opOfLine[line] ??= { profile, step }));

const outputLinesByOrigin = memoized(() =>
  Map.groupBy(
    data.origins.map((_, at) => at + 1),
    (line) => data.origins[line - 1],
  ),
);
const outputLinesOf = (inputLine) => outputLinesByOrigin().get(inputLine) ?? [];

// Returns the place of an item that stands for these lines. Its step is the first of their fullest ops.
function placeOf(inputs, outputs) {
  const withOps = outputs.filter((line) => opOfLine[line]);
  const main = maxBy(withOps, (line) => opOfLine[line].profile.live[opOfLine[line].step]);
  const outputNotes = unlabelled([...new Set([main, ...outputs])]);
  return { ...opOfLine[main], notes: unlabelled(inputs), outputNotes };
}

// Returns the items of one kind, from their records and what `describe` adds to each.
function itemsOf(kind, records, describe) {
  return records.map((record, number) => {
    const outputNotes = unlabelled([record.output_line]);
    const item = {
      ...record,
      ...opOfLine[record.output_line],
      kind,
      id: `${kind}:${number}`,
      outputNotes,
      ...describe(record),
    };
    return Object.assign(item, { line: item.notes[0]?.line });
  });
}

const copies = itemsOf(
  "copy",
  data.findings.filter((finding) => finding.kind === "copy"),
  (copy) => ({ name: `copy of ${copy.subject}`, color: "copy", notes: flatNotes(copy.notes) }),
);
const moves = itemsOf("move", data.moves, (move) => ({
  name: `${move.cause} of ${move.subject}`,
  color: "move",
  notes: flatNotes(move.notes),
}));
const constants = itemsOf("constant", data.constants, ({ name, subject, location }) => ({
  name: subject,
  symbol: name,
  notes: unlabelled([location?.line]),
}));
const rewrites = itemsOf("rewrite", data.budget?.rewrites ?? [], (rewrite) => {
  const inputs = [...new Set([rewrite.line, ...rewrite.lines])].filter(Boolean);
  const name = `${rewrite.kind} in ${rewrite.function}`;
  return { name, message: rewrite.text, ...placeOf(inputs, inputs.flatMap(outputLinesOf)) };
});
const hasBudget = Boolean(data.budget || data.budget_curve.length);
for (const copy of copies) copy.profile?.copies.push(copy);
for (const move of moves) move.profile?.moves.push(move);

// Returns the value that a buffer holds at a step, or held last, or will hold first.
function valueAt({ values }, step) {
  return values[Math.max(0, partitionPoint(values, (value) => value.start <= step) - 1)];
}

const bytesInUse = (pool, step) =>
  pool.parts.reduce((sum, part) => sum + (isLive(part, step) ? part.bytes : 0), 0);

const lineItems = new Map();

// Returns the item for a line of the "input" or the "output".
function lineItem(pane, line) {
  const id = `${pane}:${line}`;
  if (!lineItems.has(id)) {
    const input = pane === "input" ? line : data.origins[line - 1];
    const outputs = pane === "input" ? outputLinesOf(line) : [line];
    const name = `Line ${line} of the ${pane}`;
    lineItems.set(id, { kind: "line", id, name, pane, line: input, ...placeOf([input], outputs) });
  }
  return lineItems.get(id);
}

// Returns the item with this id, or null if there is none that fits the function.
function itemById(profile, id) {
  const [, kind, digits] = /^(\w+):(\d+)$/.exec(id) ?? [];
  const number = Number(digits);
  const lists = new Map([
    ["buffer", profile.buffers],
    ["copy", copies],
    ["move", moves],
    ["constant", constants],
    ["rewrite", rewrites],
  ]);
  const isLine = Object.hasOwn(texts, kind) && number >= 1 && number <= texts[kind].length;
  const item = isLine ? lineItem(kind, number) : lists.get(kind)?.[number];
  return item && (item.profile ?? profile) === profile ? item : null;
}
