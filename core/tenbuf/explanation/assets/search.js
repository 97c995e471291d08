// Finds values, copies, functions and lines, in the whole module.

// Returns a row for everything that has a name, each value of each buffer among them.
const namedRows = memoized(() => [
  ...profiles.map((profile) => ({
    item: profile.item,
    name: profile.name,
    size: profile.peak,
    info: "function",
  })),
  ...profiles
    .flatMap((profile) => profile.buffers)
    .flatMap((buffer) =>
      buffer.values.map((value) => {
        const info = joined(value.turn ? `reuses ${buffer.name}` : "buffer", inFunction(buffer));
        return { item: buffer, value, name: value.name, size: buffer.size, info, line: value.line };
      }),
    ),
  ...[...copies, ...moves, ...constants].map((item) => rowOf(item, joined(item.kind, inFunction(item)))),
]);

// Returns the rows of what a line of the input defines, copies or moves.
const rowsOfLine = (line) => namedRows().filter((row) => row.line === line);

function lineRow(pane, line) {
  const item = lineItem(pane, line);
  return { item, name: `${pane}: ${texts[pane][line - 1].trim()}`, line };
}

const isCalled = ({ name }, text) => [name, name.slice(1)].some((each) => each.toLowerCase() === text);

// Returns the rows for a number: what that line makes, the line itself, and a value such as `%49`.
function findLine(line) {
  const inPanes = ["input", "output"].filter((pane) => line >= 1 && line <= texts[pane].length);
  const namesakes = namedRows().filter((row) => row.line !== line && isCalled(row, String(line)));
  return [...rowsOfLine(line), ...inPanes.map((pane) => lineRow(pane, line)), ...namesakes];
}

// Returns the rows for some lowercase text: equal names, then names and types that contain it, then lines that do.
function findText(text) {
  const has = (words) => words?.toLowerCase().includes(text);
  const named = namedRows().filter((row) => has(row.name) || has((row.value ?? row.item).type));
  const { equal = [], similar = [] } = Object.groupBy(named, (row) =>
    isCalled(row, text) ? "equal" : "similar",
  );
  return [
    ...equal,
    ...similar,
    ...texts.input.flatMap((words, at) => (has(words) ? [lineRow("input", at + 1)] : [])),
  ];
}

const search = memoized((query) => {
  const text = query.trim().toLowerCase();
  const number = /^(?:line\s*|:)?(\d+)$/.exec(text)?.[1];
  const rows = number ? findLine(Number(number)) : findText(text);
  return { rows, caption: `${counted(rows.length, "match", "matches")} for “${query.trim()}”` };
});

function drawSearch() {
  if (byId("search").value !== state.query) byId("search").value = state.query;
}

function listenToSearch() {
  const box = byId("search");
  const find = () => go({ query: box.value, tab: "found" }, "search");
  const chooseFirst = () => {
    find();
    if (state.tab !== "found" || !table.rows.length) return;
    chooseRow(0);
    tableList.box.focus();
  };
  const leave = () => {
    go({ query: "" });
    byId("timeline").focus();
  };
  fill(box, {
    oninput: find,
    onkeydown: onKeys({ Enter: chooseFirst, ArrowDown: chooseFirst, Escape: leave }),
  });
}
