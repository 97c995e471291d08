// What the page shows. The address's fragment holds all of it, so that Back, a reload and a link work.
//
//   #function=@main&select=buffer:3&at=120&from=100&to=200&tab=live&find=scores&size:@main:0:1=128

const MIN_STEPS = 8; // in sight, at the highest zoom
const WRITE_GAP = 150; // milliseconds; browsers refuse a flood of changes to the history

// `at` is a step, or null for the peak, which moves with the sizes. `sizes` maps parameters to what the user typed.
let state = {
  profile: null,
  selection: null,
  at: null,
  from: 0,
  to: 0,
  tab: "live",
  query: "",
  sizes: new Map(),
};
const views = []; // each is called as view(before) when the state has changed
let lastGesture = null;
let lastWrite = 0;
let pendingWrite = null;

const moment = () => state.at ?? state.profile.peakStep;

function toFragment({ profile, selection, at, from, to, tab, query, sizes }) {
  const isZoomed = to - from < profile.steps;
  const fields = [
    ["function", profile.id],
    ["select", selection?.id],
    ["at", at],
    ["from", isZoomed ? from : null],
    ["to", isZoomed ? to : null],
    ["tab", tab === "live" ? null : tab],
    ["find", query || null],
    ...[...sizes].map(([key, text]) => [`size:${key}`, text]),
  ];
  const fragment = new URLSearchParams(fields.filter(([, value]) => value != null));
  return `#${fragment}`.replace(/%(40|3A)/g, decodeURIComponent);
}

// Returns the state that a fragment describes. What it lacks, or has wrong, takes its default.
function fromFragment(fragment) {
  const fields = new URLSearchParams(fragment.slice(1));
  const number = (name) => (/^\d+$/.test(fields.get(name)) ? Number(fields.get(name)) : null);
  const typed = [...fields]
    .filter(([name]) => name.startsWith("size:"))
    .map(([name, text]) => [name.slice(5), text]);
  const sizes = String(typed) === String([...state.sizes]) ? state.sizes : new Map(typed);
  useSizes(sizes);
  const profile = profiles.find((each) => each.id === fields.get("function")) ?? highestEntry();
  return withinBounds({
    profile,
    selection: itemById(profile, fields.get("select") ?? ""),
    at: number("at"),
    from: number("from") ?? 0,
    to: number("to") ?? profile.steps,
    tab: fields.get("tab"),
    query: fields.get("find") ?? "",
    sizes,
  });
}

function withinBounds(next) {
  const { steps } = next.profile;
  const width = Math.min(steps, Math.max(MIN_STEPS, Math.round(next.to - next.from)));
  const from = clamp(Math.round((next.from + next.to - width) / 2), 0, steps - width);
  const at = next.at === null ? null : clamp(next.at, 0, steps - 1);
  return { ...next, from, to: from + width, at, tab: tabsFor(next).includes(next.tab) ? next.tab : "live" };
}

function show(next) {
  const before = state;
  state = next;
  useSizes(state.sizes);
  for (const view of views) view(before);
}

// Changes the state, as a new entry in the history. Changes in a row with one `gesture` share an entry.
function go(change, gesture = null) {
  const next = withinBounds({ ...state, ...change });
  if (toFragment(next) === toFragment(state)) return;
  const isNewEntry = gesture === null || gesture !== lastGesture;
  if (isNewEntry && pendingWrite) write("replaceState");
  lastGesture = gesture;
  show(next);
  if (isNewEntry) write("pushState");
  else pendingWrite ??= setTimeout(() => write("replaceState"), lastWrite + WRITE_GAP - performance.now());
}

function write(method) {
  cancelWrite();
  lastWrite = performance.now();
  history[method](null, "", toFragment(state));
}

function cancelWrite() {
  clearTimeout(pendingWrite);
  pendingWrite = null;
}

function followAddress() {
  cancelWrite();
  lastGesture = null;
  show(fromFragment(location.hash));
}
