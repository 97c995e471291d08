// The mouse on the timeline, and the keyboard.

const DRAG_DISTANCE = 4; // pixels; a shorter drag is a click

const pointerX = (event) => event.clientX - byId("timeline").getBoundingClientRect().left;

// Returns the step that is drawn under the pointer.
function stepUnder(event) {
  const { columns, stepAt } = plot;
  const step = stepAt(pointerX(event) + 0.5);
  return columns[
    Math.min(
      columns.length - 1,
      partitionPoint(columns, (column) => column.end <= step),
    )
  ].step;
}

// Calls `move` and `release` with the events of the drag that `press` begins.
function followDrag(press, move, release) {
  const node = press.currentTarget;
  node.setPointerCapture(press.pointerId);
  node.onpointermove = move;
  node.onpointerup = node.onpointercancel = (event) => {
    node.onpointermove = node.onpointerup = node.onpointercancel = null;
    release?.(event);
  };
}

function pressTimeline(press) {
  if (press.button !== 0) return;
  const item = itemOfShape.get(press.target);
  const start = pointerX(press);
  const span = (event) => [start, pointerX(event)].sort((a, b) => a - b);
  const move = (event) => {
    const [low, high] = span(event);
    fill(byId("brush"), { x: low, width: high - low });
  };
  followDrag(press, move, (event) => {
    const [low, high] = span(event);
    fill(byId("brush"), { width: 0 });
    if (event.type === "pointercancel") return;
    if (high - low > DRAG_DISTANCE)
      go({ from: Math.max(state.from, plot.stepAt(low)), to: Math.min(state.to, plot.stepAt(high)) });
    else if (item) select(item, null, item.step ?? clamp(stepUnder(press), item.start, item.end - 1));
    else go({ selection: null, at: stepUnder(press) });
  });
}

function pressOverview(press) {
  const centre = (event) => {
    const step = ((pointerX(event) - plot.left) / (plot.right - plot.left)) * state.profile.steps;
    panBy(step - (state.from + state.to) / 2);
  };
  centre(press);
  followDrag(press, centre);
}

function turnWheel(event) {
  event.preventDefault();
  const { deltaX, deltaY } = event;
  const sideways = Math.abs(deltaX) > Math.abs(deltaY) ? deltaX : event.shiftKey && deltaY;
  const steps = (sideways / (plot.right - plot.left)) * (state.to - state.from);
  if (sideways) panBy(Math.sign(steps) * Math.ceil(Math.abs(steps)));
  else if (deltaY) zoomBy(2 ** (-deltaY / 300), clamp(plot.stepAt(pointerX(event)), state.from, state.to));
}

function showTooltip(event) {
  const item = itemOfShape.get(event.target);
  const tooltip = byId("tooltip");
  tooltip.hidden = !item && !event.target.matches(".bar");
  if (tooltip.hidden) return;
  const value = item?.kind === "buffer" ? valueAt(item, stepUnder(event)) : item;
  const lines = item
    ? [
        html("b", {}, value.name),
        faint(joined(spellSize(item.cost ?? item.size), value.type, spellLine(value.line))),
      ]
    : "Too many buffers to draw. Click to list them.";
  setChildren(tooltip, lines);
  const left = Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 8);
  fill(tooltip, { style: `left: ${Math.max(0, left)}px; top: ${event.clientY + 16}px` });
}

// Moves to the next step at which something changes, or with Shift by one op. `direction` is 1 or -1.
function stepBy(direction, { shiftKey }) {
  const { changes } = state.profile;
  const now = moment();
  const next =
    direction > 0
      ? changes[partitionPoint(changes, (step) => step <= now)]
      : changes[partitionPoint(changes, (step) => step < now) - 1];
  goToStep(shiftKey ? now + direction : (next ?? direction * Infinity), "step");
}

// Selects the next buffer up or down the stack.
function climb(direction) {
  const stack = stackAt(state.profile, moment());
  const at = stack.indexOf(state.selection);
  const next = at < 0 ? stack.at(direction > 0 ? 0 : -1) : stack[at + direction];
  if (next) select(next, "climb");
}

const enterSelection = () => state.selection?.kind === "buffer" && enter(state.selection);

const timelineKeys = onKeys({
  ArrowLeft: (event) => stepBy(-1, event),
  ArrowRight: (event) => stepBy(1, event),
  ArrowUp: () => climb(1),
  ArrowDown: () => climb(-1),
  Home: () => goToStep(0),
  End: () => goToStep(Infinity),
  Enter: enterSelection,
});

const pageKeys = onKeys({
  "/": () => byId("search").select(),
  Escape: dropSelection,
  p: goToPeak,
  P: goToPeak,
  "+": () => zoomBy(2),
  "=": () => zoomBy(2),
  "-": () => zoomBy(0.5),
  0: showAll,
});

// The timeline also takes the keys while nothing has the focus.
function pressKey(event) {
  if (event.target.matches("input") || byId("help").matches(":popover-open")) return;
  if (event.target.matches("body, #timeline")) timelineKeys(event);
  pageKeys(event);
}

function listenToGestures() {
  const timeline = byId("timeline");
  const onpointerleave = () => (byId("tooltip").hidden = true);
  fill(timeline, { onpointerdown: pressTimeline, ondblclick: enterSelection, onpointerleave });
  timeline.addEventListener("pointermove", showTooltip);
  timeline.addEventListener("wheel", turnWheel, { passive: false });
  byId("overview").onpointerdown = pressOverview;
  document.onkeydown = pressKey;
}
