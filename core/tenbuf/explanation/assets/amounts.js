// Sizes and counts. An amount is a number, or {expression} if it depends on dynamic sizes.
// docs/explain.md has the form of an expression.

const data = JSON.parse(byId("data").textContent);
const UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];
const ASSUMED = 64; // for a size with no value, so that there is something to draw
const SIZE_PATTERN = "[0-9]{1,12}";

const floorDivide = (a, b) => (b ? Math.floor(a / b) : 0);
const OPERATIONS = {
  "+": (terms) => terms.reduce((a, b) => a + b, 0),
  "*": (factors) => factors.reduce((a, b) => a * b, 1),
  min: (values) => values.reduce((a, b) => Math.min(a, b)),
  max: (values) => values.reduce((a, b) => Math.max(a, b)),
  floordiv: ([a, b]) => floorDivide(a, b),
  mod: ([a, b]) => (b ? a - b * floorDivide(a, b) : 0),
};

// The report has a record's expressions beside its fields; here each takes its field's place.
const holdings = data.profiles.flatMap((profile) =>
  profile.holdings.flatMap((holding) => [holding, ...holding.parts]),
);
for (const record of [
  data,
  data.profiles,
  holdings,
  data.findings,
  data.moves,
  data.constants,
  data.advice,
].flat()) {
  for (const [field, expression] of Object.entries(record.expressions ?? {})) record[field] = { expression };
}

const parametersByKey = new Map(data.parameters.map((each) => [each.key, each]));
let sizesInUse = null;
let parameterValues = new Map();
let results = new WeakMap();

// Returns a parameter's value as text: what the user typed, or else what the command line said.
const textOf = (parameter, sizes) => sizes.get(parameter.key) ?? String(parameter.value ?? "");

function useSizes(sizes) {
  if (sizes === sizesInUse) return;
  const valid = data.parameters.filter((each) => new RegExp(`^${SIZE_PATTERN}$`).test(textOf(each, sizes)));
  sizesInUse = sizes;
  parameterValues = new Map(valid.map((each) => [each.key, Number(textOf(each, sizes))]));
  results = new WeakMap();
}

// Returns {value, isKnown}, where `isKnown` says that no size had to be assumed.
function evaluate(amount) {
  if (typeof amount === "number") return { value: amount, isKnown: true };
  if ("isKnown" in amount) return amount;
  if (!results.has(amount)) {
    let isKnown = true;
    const walk = (expression) => {
      if (typeof expression === "number") return expression;
      const [operation, ...operands] = expression;
      if (operation === "select") return walk(operands[walk(operands[0]) >= 0 ? 1 : 2]);
      if (operation in OPERATIONS) return OPERATIONS[operation](operands.map(walk));
      if (operation === "size" && parameterValues.has(operands[0])) return parameterValues.get(operands[0]);
      isKnown = false;
      return ASSUMED;
    };
    const value = Math.max(0, walk(amount.expression));
    results.set(amount, { value, isKnown });
  }
  return results.get(amount);
}

const bytesOf = (amount) => evaluate(amount).value;

// Returns the sum at the present sizes, which can stand wherever an amount does.
function sumOf(amounts) {
  const terms = amounts.map(evaluate);
  return {
    value: terms.reduce((sum, term) => sum + term.value, 0),
    isKnown: terms.every((term) => term.isKnown),
  };
}

// Returns a parameter's name, with that of its function unless that is `scope`.
const spellParameter = ({ function: owner, name }, scope) => (owner === scope ? name : `${owner}:${name}`);

function spellExpression(expression, scope) {
  if (typeof expression === "number") return String(expression);
  const [operation, ...operands] = expression;
  if (operation === "size") return spellParameter(parametersByKey.get(operands[0]), scope);
  if (operation === "unknown") return operands[0];
  const words = operands.map((each) => spellExpression(each, scope));
  if (operation === "*")
    return words.map((word, at) => (operands[at][0] === "+" ? `(${word})` : word)).join(" * ");
  if (operation === "+") return words.join(" + ").replace(/\+ -(1 \* )?/g, "- ");
  if (operation === "select") words[0] += " >= 0";
  return `${operation}(${words.join(", ")})`;
}

// Returns the formula of an amount as seen from the function `scope`, or undefined for a constant.
const formulaOf = (amount, scope) => amount.expression && spellExpression(amount.expression, scope);

function spellBytes(count, decimals = 1) {
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log2(Math.max(count, 1)) / 10));
  return `${+(count / 1024 ** power).toFixed(decimals)} ${UNITS[power]}`;
}

const tilde = (amount) => (evaluate(amount).isKnown ? "" : "~");
const spellSize = (amount) => tilde(amount) + spellBytes(bytesOf(amount));
const spellCount = (amount) => tilde(amount) + bytesOf(amount).toLocaleString("en");

function spellExactly(amount) {
  const { value, isKnown } = evaluate(amount);
  return spellSize(amount) + (isKnown && value >= 1024 ? ` (${spellCount(amount)} bytes)` : "");
}
