// Small helpers that know nothing of the page.

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
const joined = (...facts) => facts.filter(Boolean).join(" · ");
const percent = (share) => `${+(share * 100).toFixed(1)}%`;

// Returns the first item with the highest score, or undefined.
function maxBy(items, score) {
  return items.reduce((best, item) => (score(item) > score(best) ? item : best), items[0]);
}

// Returns how many items pass the test, given that those come first.
function partitionPoint(items, test) {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Returns `compute`, which now runs only if its arguments differ from those of the last call.
// A caller may pass more than `compute` takes: `state.sizes`, say, if the result depends on the sizes.
function memoized(compute) {
  let last = null;
  let result;
  return (...inputs) => {
    if (!last || inputs.some((input, at) => input !== last[at])) result = compute(...inputs);
    last = inputs;
    return result;
  };
}
