// The inputs for dynamic sizes. One set serves all functions.

// Returns an input that sets these parameters.
function sizeInput(name, parameters) {
  const oninput = ({ target }) => {
    const typed = parameters.map(({ key }) => [key, target.value.trim()]);
    go({ sizes: new Map([...state.sizes, ...typed]) }, `size ${name}`);
  };
  const limit = parameters.length === 1 ? parameters[0].limit : null;
  const placeholder = limit === null ? "?" : `≤ ${limit}`;
  const input = html("input", {
    inputmode: "numeric",
    pattern: SIZE_PATTERN,
    placeholder,
    autocomplete: "off",
    oninput,
  });
  return html("label", {}, name, Object.assign(input, { parameters }));
}

function buildSizes() {
  const { parameters } = data;
  const entries = profiles.filter((each) => each.record.is_entry);
  const scope = entries.length === 1 ? entries[0].name : null;
  const inputs = parameters.map((each) => sizeInput(spellParameter(each, scope), [each]));
  const all = parameters.length > 2 && sizeInput("All sizes", parameters);
  setChildren(byId("sizes"), all, inputs);
}

function drawSizes(before) {
  if (state.sizes === before.sizes && before.profile) return;
  for (const input of byId("sizes").querySelectorAll("input")) {
    const [first, ...others] = new Set(input.parameters.map((each) => textOf(each, state.sizes)));
    const text = others.length ? "" : first;
    if (input.value.trim() !== text) input.value = text;
  }
  const isComplete = data.parameters.every(({ key }) => parameterValues.has(key));
  const isKnown = sumOf([data.peak, data.allocated, data.moved]).isKnown;
  const cause = isComplete ? "Some sizes are known only at run time." : "Give sizes for exact figures.";
  byId("assumed").textContent = isComplete && isKnown ? "" : `${cause} A ~ takes each unknown as ${ASSUMED}.`;
  byId("size-bar").hidden = isKnown && !data.parameters.length;
}
