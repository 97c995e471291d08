// The panel of details. It is drawn from the selection alone; with none, it sums up the function.

const heading = (item) =>
  html(
    "h2",
    {},
    item.color && swatch(item),
    item.name,
    item.values?.length > 1 && ` and ${item.values.length - 1} more`,
  );
const button = (text, onclick) => html("button", { onclick }, text);
const itemLink = (item, ...facts) => link(() => select(item), joined(item.title ?? item.name, ...facts));
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

// Returns a paragraph of advice, in which no flag is broken at its hyphens.
function adviceNote(message) {
  const words = message.split(/(--[\w-]+)/).map((text, at) => (at % 2 ? html("span", {}, text) : text));
  return html("p", { class: "advice", tabindex: -1 }, words);
}

// Returns the formula of an amount that has one. A long one is folded away.
function formula(amount) {
  const text = formulaOf(amount, state.profile.name);
  const element = text && html("p", { class: "formula" }, `${text} bytes`);
  return text?.length > 140 ? html("details", {}, html("summary", {}, "The formula"), element) : element;
}

// Returns the start of a line of the input, up to the name of its op.
const opOn = (line) => /^\s*((?:%[^=]*=\s*)?[^\s(]*)/.exec(texts.input[line - 1] ?? "")[1];

function noteLinks(notes) {
  return fewAtFirst(notes, ({ line, label }) =>
    link(() => panes.input.reveal(line), `line ${line}: ${label || opOn(line)}`),
  );
}

function costOf({ size, type, runs, cost, is_conditional }) {
  const each =
    runs === 1
      ? `${spellExactly(size)}, ${type}`
      : `${spellExactly(cost)}: ${spellCount(runs)} times ${spellSize(size)}, ${type}`;
  return [faint(is_conditional ? `At most ${each}; it lies in a branch` : each), formula(cost)];
}

const mendsOf = ({ mends }) => mends.map((mend) => adviceNote(`Mend: ${mend.message}`));

function summary(profile) {
  const { peakStep, peak, record } = profile;
  const costliest = maxBy(copies, (copy) => bytesOf(copy.cost));
  // Advice that was tried at other sizes may gain nothing at these.
  const held = profile.live[peakStep] + bytesOf(record.result_buffers ?? 0);
  const advice = data.advice.filter((each) => each.function === profile.name && bytesOf(each.peak) < held);
  const spellAdvice = ({ around, peak }) => adviceNote(sentence(around.join(`to ${spellSize(peak)}`)));
  const remarks = [
    ...data.caveats.map(sentence),
    ...data.warnings.map((warning) => `${warning.severity}: ${warning.message}`),
  ];
  return [
    html("h2", {}, `${profile.name} peaks at ${spellSize(peak)}`),
    peak.isKnown && peak.value >= 1024 && faint(`${spellCount(peak)} bytes`),
    formula(record.peak),
    record.is_entry === false && faint("The sizes are those of its costliest call."),
    offHeap(profile) > 0 &&
      paragraph(
        `It also holds ${spellExactly(offHeap(profile))} off the heap, in a workspace or on the stack.`,
      ),
    record.result_buffers &&
      paragraph(`The caller supplies ${spellExactly(record.result_buffers)} for the results.`),
    data.parameters.length > 0 &&
      data.peak_bound !== null &&
      paragraph(`Within --max-size, no peak exceeds ${spellExactly(data.peak_bound)}.`),
    profile.live[peakStep] > 0 && link(goToPeak, `At ${spellStep(profile, peakStep)}`),
    profile.allocations.filter((pool) => pool.parts.length && isLive(pool, peakStep)).map(fullestLink),
    section("To lower the peak", fewAtFirst(advice, spellAdvice, 1)),
    section(
      "The costliest copy",
      costliest
        ? [
            itemLink(costliest, spellSize(costliest.cost), inFunction(costliest)),
            paragraph(costliest.message),
            mendsOf(costliest),
          ]
        : [paragraph("The output has no copy.")],
    ),
    section("Notes", fewAtFirst(remarks, faint)),
  ];
}

function spellShare(buffer) {
  const { peak, peakStep } = buffer.profile;
  if (!buffer.isHeap) return "It is not on the heap.";
  return isLive(buffer, peakStep) && peak.value
    ? `It is ${tilde(peak)}${percent(buffer.bytes / peak.value)} of the peak.`
    : "It is not live at the peak.";
}

function bufferDetails(buffer) {
  const { finding, values, pool, parts, callee, start, end } = buffer;
  const turn = (value) =>
    fill(
      link(
        () => goToStep(value.start),
        joined(value.name, spellLine(value.line)),
        html("span", { class: "faint" }, ` ${value.type}${value.part_of ? ", in a window" : ""}`),
      ),
      { "data-turn": value.turn },
    );
  return [
    faint(`${spellExactly(buffer.size)}${buffer.type && `, ${buffer.type}`}`),
    formula(buffer.size),
    values.length > 1 && html("p", { id: "held" }),
    paragraph(
      end - start > 1 ? `Live from op ${start} to op ${end - 1}. ` : `Live during op ${start}. `,
      spellShare(buffer),
    ),
    paragraph(finding?.message ?? "A call allocates this."),
    pool && itemLink(pool, buffer.offset !== null && `at offset ${spellCount(buffer.offset)}`),
    finding &&
      noteLinks(flatNotes(finding.notes).filter((note) => !values.some((value) => value.line === note.line))),
    html(
      "div",
      { class: "actions" },
      callee && button(`Open ${callee.name}`, () => openFunction(callee)),
      button("Zoom to it", () => zoomTo(buffer)),
      parts.length > 0 && button("Go to its fullest", () => showLiveAt(fullestStepOf(buffer))),
    ),
    section(
      values.length > 1 ? `${values.length} values use it in turn` : "It holds",
      fewAtFirst(values, turn, 100),
    ),
  ];
}

// Returns a link to the step that decides a pool's size, unless the pool is as full at the peak.
function fullestLink(pool) {
  const step = fullestStepOf(pool);
  const text = `See ${pool.name} at its fullest: ${spellStep(pool.profile, step)}`;
  return (
    bytesInUse(pool, step) > bytesInUse(pool, pool.profile.peakStep) && link(() => showLiveAt(step), text)
  );
}

function fullestStepOf({ parts }) {
  const changes = parts
    .flatMap(({ start, end, bytes }) => [
      [start, bytes],
      [end, -bytes],
    ])
    .sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  let held = 0;
  return maxBy(
    changes.map(([step, bytes]) => ({ step, held: (held += bytes) })),
    (each) => each.held,
  ).step;
}

function lineDetails(item) {
  const { pane, line, outputNotes } = item;
  const made = line ? rowsOfLine(line) : [];
  const entry = (row) => [
    link(() => select(row.item, null, row.value?.start), joined(row.name, spellSize(row.size))),
    row.item.kind === "copy" ? paragraph(row.item.message) : faint(row.info),
  ];
  const origin = line ? `It comes from line ${line} of the input.` : "No op of the input starts it.";
  return [
    faint(
      pane === "input"
        ? `${counted(outputNotes.length, "line")} of the output ${outputNotes.length === 1 ? "comes" : "come"} from it.`
        : origin,
    ),
    section(
      `From line ${line} of the input`,
      fewAtFirst(made, (row) => html("div", {}, entry(row))),
    ),
  ];
}

const DETAILS = {
  buffer: bufferDetails,
  line: lineDetails,
  copy: (copy) => [
    paragraph(copy.message),
    costOf(copy),
    mendsOf(copy),
    noteLinks(copy.notes),
    faint(`In ${copy.function}. Cause: ${copy.cause}.`),
  ],
  move: (move) => [
    paragraph(move.message),
    costOf(move),
    noteLinks(move.notes),
    faint(`In ${move.function}.`),
  ],
  constant: (constant) => [
    faint(`${spellExactly(constant.size)}, ${constant.type}`),
    paragraph(`Bufferization makes it the global ${constant.symbol}.`),
    noteLinks(constant.notes),
  ],
  rewrite: (rewrite) => [
    paragraph(rewrite.message),
    faint(`${percent(rewrite.extra_work)} more arithmetic`),
    noteLinks(rewrite.notes),
  ],
};

const fillDetails = memoized((profile, selection) => {
  const panel = byId("details");
  const hadFocus = panel.contains(document.activeElement);
  const close = html("button", { class: "close", title: "Esc", onclick: dropSelection }, "Summary");
  setChildren(
    panel,
    selection ? [close, heading(selection), DETAILS[selection.kind](selection)] : summary(profile),
  );
  panel.scrollTop = 0;
  if (hadFocus) panel.focus();
});

function drawDetails() {
  const { profile, selection, sizes } = state;
  fillDetails(profile, selection, sizes);
  if (selection?.kind === "buffer" && selection.values.length > 1) markValue(selection, moment());
}

// Says which of its values a buffer holds at a step.
function markValue(buffer, step) {
  const value = isLive(buffer, step) ? valueAt(buffer, step) : null;
  byId("held").textContent = value
    ? `At op ${step} it holds ${value.name}, value ${value.turn + 1} of ${buffer.values.length}.`
    : `At op ${step} it is not live.`;
  for (const turn of byId("details").querySelectorAll("[data-turn]")) {
    turn.setAttribute("aria-current", Number(turn.dataset.turn) === value?.turn);
  }
}
