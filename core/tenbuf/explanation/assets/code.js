// The input and the output, with the lines of the selection lit and the line of the moment marked.

class CodePane {
  // `name` is "input" or "output".
  constructor(name, copyLines) {
    Object.assign(this, {
      name,
      lines: texts[name],
      copyLines: new Set(copyLines),
      notes: new Map(),
      main: 0,
      now: 0,
    });
    this.list = new VirtualList(
      name,
      (index) => this.row(index + 1),
      (index, gesture) => select(lineItem(name, index + 1), gesture),
    );
    this.list.box.style.setProperty("--gutter", `${String(this.lines.length).length + 2}ch`);
  }

  row(line) {
    const kinds = [
      "row",
      this.notes.has(line) && "lit",
      this.copyLines.has(line) && "copies",
      line === this.now && "now",
    ];
    const note = this.notes.get(line);
    return html(
      "div",
      { class: kinds.filter(Boolean).join(" "), "aria-selected": line === this.main },
      html("b", { class: "number" }, String(line)),
      html("span", {}, this.lines[line - 1]),
      note && html("i", { class: "note" }, note),
    );
  }

  // `notes` are {line, label}, the main one first. `now` is the line of the moment.
  show(notes, now) {
    notes = notes.filter(({ line }) => line);
    this.notes = new Map(notes.map(({ line, label }) => [line, label]).reverse());
    Object.assign(this, { main: notes[0]?.line ?? 0, now });
    this.list.show(this.lines.length, (this.main || now) - 1);
  }

  reveal(line) {
    this.list.reveal(line - 1);
  }
}

const panes = {
  input: new CodePane(
    "input",
    copies.map((copy) => copy.line),
  ),
  output: new CodePane(
    "output",
    copies.map((copy) => copy.output_line),
  ),
};

// Returns the lines of an item, as {input, output}.
function notesOf(item) {
  if (item.kind !== "buffer") return { input: item.notes, output: item.outputNotes };
  const { profile, values, start, end } = item;
  const current = valueAt(item, moment());
  const turn = (value) => (values.length > 1 ? `value ${value.turn + 1} of ${values.length}` : "");
  return {
    input: [current, ...values].map((value) => ({ line: value.line, label: turn(value) })),
    output: [
      { line: profile.lines[current.turn ? current.start : start], label: turn(current) },
      { line: profile.lines[start], label: "held from here" },
      { line: profile.lines[end - 1], label: "held until here" },
    ],
  };
}

function drawCode(before) {
  const { profile, selection } = state;
  const step = moment();
  const notes = selection ? notesOf(selection) : { input: [], output: [] };
  const now = { input: profile.inputLine(step), output: profile.lines[step] };
  const isNewSelection = selection !== before.selection;
  const isNewMoment = profile !== before.profile || state.at !== before.at || state.sizes !== before.sizes;
  const isNewValue = selection?.kind === "buffer" && valueAt(selection, step).start === step;
  for (const [name, pane] of Object.entries(panes)) {
    pane.show(notes[name], now[name]);
    if (isNewSelection || isNewMoment) pane.reveal(((isNewSelection || isNewValue) && pane.main) || pane.now);
  }
}
