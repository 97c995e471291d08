// What a memory budget did to the program, and the curve of the peak against extra arithmetic.

const CURVE = { width: 400, height: 170, left: 70, right: 376, top: 12, floor: 128 };

function budgetSummary({ limit, peak_before, peak, extra_work }) {
  const goal = limit === null ? "For the least peak" : `For a budget of ${spellBytes(limit)}`;
  if (!rewrites.length) return `${goal}, nothing was rewritten. The peak is ${spellBytes(peak)}.`;
  return `${goal}, the peak falls from ${spellBytes(peak_before)} to ${spellBytes(peak)}, with ${percent(extra_work)} more arithmetic.`;
}

function rewriteLink(rewrite) {
  const facts = joined(rewrite.name, spellLine(rewrite.line), `+${percent(rewrite.extra_work)}`);
  return fill(
    link(() => select(rewrite), facts, html("br", {}), html("span", { class: "faint" }, rewrite.message)),
    { "data-item": rewrite.id },
  );
}

const isApplied = (point) => point.peak === data.budget?.peak;

function curvePlot(points) {
  const { width, height, left, right, top, floor } = CURVE;
  const most = Math.max(1, ...points.map((point) => point.peak));
  const mostWork = Math.max(0.01, ...points.map((point) => point.extra_work));
  const x = (work) => left + 6 + (work / mostWork) * (right - left - 6);
  const y = (bytes) => floor - (bytes / most) * (floor - top);
  const centred = (at, baseline, text) => svg("text", { x: at, y: baseline, "text-anchor": "middle" }, text);
  const dot = (point) =>
    svg(
      "circle",
      { cx: x(point.extra_work), cy: y(point.peak), r: 3.5, "aria-current": isApplied(point) },
      svg("title", {}, `${spellBytes(point.peak)} for +${percent(point.extra_work)}`),
    );
  return svg(
    "svg",
    {
      id: "curve",
      viewBox: `0 0 ${width} ${height}`,
      role: "img",
      "aria-label": "The peak against extra arithmetic",
    },
    byteAxis(most, y, left, right),
    decimalTicks(0, mostWork, 1.6 * (right - left), 0.001).map((work) =>
      centred(x(work), floor + 16, `+${percent(work)}`),
    ),
    centred((left + right) / 2, floor + 34, "extra arithmetic"),
    svg("path", { d: `M${points.map((point) => `${x(point.extra_work)} ${y(point.peak)}`).join(" ")}` }),
    points.map(dot),
  );
}

function curveTable(points) {
  const row = (tag, attributes, texts) =>
    html(
      "tr",
      attributes,
      texts.map((text) => html(tag, {}, text)),
    );
  return html(
    "table",
    {},
    row("th", {}, ["Peak", "--memory-budget", "Arithmetic", "Loops"]),
    points.map((point) =>
      row("td", { "aria-current": isApplied(point) }, [
        spellBytes(point.peak),
        String(point.peak),
        `+${percent(point.extra_work)}`,
        String(point.loops),
      ]),
    ),
  );
}

function buildBudget() {
  const { budget, budget_curve: points } = data;
  setChildren(
    byId("budget"),
    budget && paragraph(budgetSummary(budget)),
    points.length > 0 && section("What a lower peak costs", [curvePlot(points), curveTable(points)]),
    section("Rewrites", rewrites.map(rewriteLink)),
  );
}

function drawBudget() {
  for (const button of byId("budget").querySelectorAll("[data-item]")) {
    button.setAttribute("aria-current", button.dataset.item === state.selection?.id);
  }
}
