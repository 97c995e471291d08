// The header and the toolbar: totals, the choice of function, the moment and the zoom.

const spellStep = (profile, step) => joined(`op ${step}`, spellLine(profile.inputLine(step)));

const drawTotals = memoized(() => {
  const highest = highestEntry();
  const total = (name, amount, change) =>
    html(
      "button",
      { name, title: joined(spellExactly(amount), formulaOf(amount)), onclick: () => go(change) },
      `${name} `,
      html("b", {}, spellSize(amount)),
    );
  setChildren(
    byId("totals"),
    total("peak", data.peak, { ...wholeOf(highest), tab: "live" }),
    offHeap(highest) > 0 && total("off the heap", offHeap(highest), { ...wholeOf(highest), tab: "live" }),
    total("allocated", data.allocated, { tab: "buffers" }),
    total("copied", data.copied, { tab: "copies" }),
    total("moved", data.moved, { tab: "moves" }),
    total("constants", data.constant_data, { tab: "constants" }),
  );
});

const MAX_FUNCTIONS = 300; // in the menu; a browser takes seconds for many thousands

const drawFunctions = memoized((current) => {
  const listed = [...new Set([...profiles.slice(0, MAX_FUNCTIONS), current])];
  const others = profiles.length - listed.length;
  setChildren(
    byId("function"),
    listed.map((profile) => html("option", {}, joined(profile.id, spellSize(profile.peak)))),
    others > 0 && html("option", { disabled: "" }, `and ${counted(others, "other")}, which the search finds`),
  );
  byId("function").selectedIndex = listed.indexOf(current);
  byId("function").onchange = ({ target }) => openFunction(listed[target.selectedIndex]);
});

function drawToolbar() {
  const { profile, selection, from, to, sizes } = state;
  const step = moment();
  drawTotals(sizes);
  drawFunctions(profile, sizes);
  setChildren(
    byId("moment"),
    spellStep(profile, step),
    html("code", { class: "faint" }, profile.textAt(step)),
  );
  byId("announcement").textContent = joined(
    selection?.name,
    spellStep(profile, step),
    `${spellBytes(profile.live[step])} live`,
  );
  byId("zoom-in").setAttribute("aria-disabled", to - from <= MIN_STEPS);
  for (const id of ["zoom-out", "zoom-all"])
    byId(id).setAttribute("aria-disabled", to - from === profile.steps);
  document.title = joined(selection?.name, profile.name, data.filename, "tenbuf explain");
}

function listenToToolbar() {
  fill(byId("filename"), { title: data.filename }, [data.filename.split("/").at(-1)]);
  byId("to-peak").onclick = goToPeak;
  byId("zoom-in").onclick = () => zoomBy(2);
  byId("zoom-out").onclick = () => zoomBy(0.5);
  byId("zoom-all").onclick = showAll;
}
