// The tabs, and the list under them: what is live, all buffers, copies, moves, constants and search results.

const largestFirst = (a, b) => b.bytes - a.bytes || a.start - b.start;
const costliestFirst = (items) =>
  items.toSorted((a, b) => bytesOf(b.cost ?? b.size) - bytesOf(a.cost ?? a.size));
const inFunction = (item) => profiles.length > 1 && item.profile?.name;

// For each tab: its title, the titles of its two text columns, and `content`, which returns {caption, rows, total}.
// A row is {item, name, size, info, line}, and may stand for one `value` of a buffer.
const TABLES = {
  live: {
    title: "Live",
    columns: ["Holds", "Type"],
    content: () => liveTable(state.profile, moment(), state.sizes),
  },
  buffers: {
    title: "Buffers",
    columns: ["Buffer", "Type"],
    content: () => bufferTable(state.profile, state.sizes),
  },
  copies: { title: "Copies", columns: ["Copy of", "Cause"], content: () => copyTable(state.sizes) },
  moves: { title: "Moves", columns: ["Move", "Type"], content: () => moveTable(state.sizes) },
  constants: { title: "Constants", columns: ["Constant", "Type"], content: () => constantTable(state.sizes) },
  budget: { title: "Budget" },
  found: { title: "Found", columns: ["Name", "What"], content: () => search(state.query) },
};

function tabsFor({ query }) {
  const isAbsent = { budget: !hasBudget, found: !query.trim() };
  return Object.keys(TABLES).filter((tab) => !isAbsent[tab]);
}

const rowOf = (item, info) => ({
  item,
  name: item.title ?? item.name,
  size: item.cost ?? item.size,
  info,
  line: item.line,
});

const liveTable = memoized((profile, step) => {
  const total = profile.live[step];
  const stack = stackAt(profile, step, largestFirst);
  const rows = stack.map((buffer) => {
    const { name, type, line, turn, end, part_of } = valueAt(buffer, step);
    const next = buffer.values[turn + 1];
    const use = part_of ? `part of ${part_of}` : next && step >= end ? `idle, kept for ${next.name}` : type;
    const info = buffer.parts.length ? `${spellBytes(bytesInUse(buffer, step))} in use` : use;
    return { item: buffer, name, size: buffer.size, info, line, isPart: Boolean(buffer.pool) };
  });
  const { heap = [], other } = Object.groupBy(
    stack.filter((buffer) => !buffer.pool),
    (buffer) => (buffer.isHeap ? "heap" : "other"),
  );
  const sum = (buffers) => spellSize(sumOf(buffers.map((buffer) => buffer.size)));
  const when = total && profile.usage.heap[step] === profile.peakBytes ? "At the peak" : `At op ${step}`;
  const amounts = [
    (heap.length || !other) && `${sum(heap)} in ${counted(heap.length, "buffer")}`,
    other && `${sum(other)} off the heap`,
  ];
  return { rows, total, caption: `${when}: ${amounts.filter(Boolean).join(", and ")}` };
});

const bufferTable = memoized((profile) => ({
  rows: profile.buffers.toSorted(largestFirst).map((buffer) => rowOf(buffer, buffer.type)),
  caption: `${counted(profile.buffers.length, "buffer")} of ${profile.name}, largest first`,
}));

const copyTable = memoized(() => ({
  rows: costliestFirst(copies).map((copy) => ({
    ...rowOf(copy, joined(copy.cause, inFunction(copy))),
    name: copy.subject,
  })),
  total: bytesOf(data.copied),
  caption: `${counted(copies.length, "copy", "copies")} of ${spellSize(data.copied)} in all, costliest first`,
}));

const moveTable = memoized(() => ({
  rows: costliestFirst([...copies, ...moves]).map((move) => rowOf(move, joined(move.type, inFunction(move)))),
  total: bytesOf(data.moved),
  caption: `${spellSize(data.moved)} copied, filled, transposed or broadcast`,
}));

const constantTable = memoized(() => ({
  rows: costliestFirst(constants).map((constant) => rowOf(constant, constant.type)),
  caption: `Bufferization adds ${counted(constants.length, "constant")}, outside the heap`,
}));

let table = { rows: [] };
let chosenRow = null;
const isSelected = (row) =>
  row.item === state.selection && (!row.value || row.value === valueAt(row.item, moment()));

function drawRow(index) {
  const row = table.rows[index];
  const { item, name, size, info, line, isPart } = row;
  return html(
    "div",
    {
      class: item.kind === "line" ? "row text" : "row",
      "aria-selected": isSelected(row),
      "data-item": item.id,
    },
    swatch(item),
    html("span", {}, size !== undefined && spellSize(size)),
    html(
      "span",
      { class: "faint" },
      table.total > 0 && `${Math.round((100 * bytesOf(size)) / table.total)}%`,
    ),
    html("span", { class: isPart ? "part" : "", title: name }, name),
    html("span", { class: "faint", title: info ?? "" }, info),
    html("span", { class: "faint" }, line && String(line)),
  );
}

function chooseRow(index, gesture) {
  chosenRow = table.rows[index];
  select(chosenRow.item, gesture, chosenRow.value?.start);
}

const tableList = new VirtualList("table", drawRow, chooseRow);

function drawTables(before) {
  const { columns, content } = TABLES[state.tab];
  const tabs = tabsFor(state);
  const shown = table;
  for (const button of byId("tabs").children) {
    const isOpen = button.name === state.tab;
    fill(button, { "aria-selected": isOpen, tabindex: isOpen ? 0 : -1 }).hidden = !tabs.includes(button.name);
  }
  for (const id of ["caption", "columns", "table"]) byId(id).hidden = !content;
  byId("budget").hidden = Boolean(content);
  if (!content) return;
  table = content();
  byId("caption").textContent = table.caption;
  setChildren(
    byId("columns"),
    ["", "Size", table.total > 0 && "Part", ...columns, "Line"].map((title) => html("span", {}, title)),
  );
  if (table !== shown) tableList.box.scrollTop = 0;
  // A function's row selects nothing, yet the keys must get past it.
  const selected = table.rows.findIndex(isSelected);
  const current =
    selected < 0 && chosenRow?.item.kind === "function" ? table.rows.indexOf(chosenRow) : selected;
  tableList.show(table.rows.length, current);
  if (
    table !== shown ||
    current !== selected ||
    state.selection !== before.selection ||
    state.at !== before.at
  )
    tableList.reveal(current);
}

function buildTabs() {
  const moveBy = (places) => {
    const tabs = tabsFor(state);
    go({ tab: tabs.at((tabs.indexOf(state.tab) + places) % tabs.length) }, "tab");
    byId("tabs").children[state.tab].focus();
  };
  const buttons = Object.entries(TABLES).map(([tab, { title }]) =>
    html("button", { role: "tab", name: tab, onclick: () => go({ tab }, "tab") }, title),
  );
  fill(
    byId("tabs"),
    { onkeydown: onKeys({ ArrowLeft: () => moveBy(-1), ArrowRight: () => moveBy(1) }) },
    buttons,
  );
}
