// What the user can do, as changes of the state.

const wholeOf = (profile) => ({ profile, selection: null, at: null, from: 0, to: profile.steps });

// Returns the change that goes to a step, and pans if that is out of sight.
function momentAt(step, { from, to } = state) {
  const shift = step >= from && step < to ? 0 : step - (from + to) / 2;
  return { at: step, from: from + shift, to: to + shift };
}

const openFunction = (profile, gesture) => go(wholeOf(profile), gesture);
const goToStep = (step, gesture) => go(momentAt(clamp(step, 0, state.profile.steps - 1)), gesture);
const goToPeak = () => go({ ...momentAt(state.profile.peakStep), at: null, tab: "live" });
const showLiveAt = (step) => go({ ...momentAt(step), tab: "live" });
const dropSelection = () => go({ selection: null });

// Selects an item, in its own function and at a moment when it exists.
function select(item, gesture, step = item.step) {
  if (item.kind === "function") return openFunction(item.profile, gesture);
  const isHere = !item.profile || item.profile === state.profile;
  const view = isHere ? state : wholeOf(item.profile);
  const staysPut = step === undefined && (item.kind !== "buffer" || (isHere && isLive(item, moment())));
  go({ ...view, ...(staysPut ? {} : momentAt(step ?? item.start, view)), selection: item }, gesture);
}

// Zooms in by a factor above 1, and out by one below. The step `fixed` stays where it is.
function zoomBy(factor, fixed = clamp(moment() + 0.5, state.from, state.to)) {
  const { from, to } = state;
  const round = factor > 1 ? Math.floor : Math.ceil;
  const width = Math.max(MIN_STEPS, round((to - from) / factor));
  const start = fixed - ((fixed - from) * width) / (to - from);
  go({ from: start, to: start + width }, "zoom");
}

const showAll = () => go({ from: 0, to: state.profile.steps });
const panBy = (steps) => go({ from: state.from + steps, to: state.to + steps }, "zoom");

function zoomTo({ start, end }) {
  const margin = (end - start) / 8;
  go({ from: start - margin, to: end + margin });
}

// Goes into a buffer: to the function that holds it, if it is a call's, or else to its lifetime.
const enter = (buffer) => (buffer.callee ? openFunction(buffer.callee) : zoomTo(buffer));
