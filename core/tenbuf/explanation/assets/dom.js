// Builds elements. Text from the program reaches the page only through `append` and `textContent`, so it stays text.

const byId = (id) => document.getElementById(id);

// Returns the node, with these attributes and children. An attribute named `on...` is a handler.
function fill(node, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  // Children may be nested in arrays, and `condition && child` leaves one out.
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("timeline").namespaceURI, tag), attributes, children);

function setChildren(node, ...children) {
  node.replaceChildren();
  fill(node, {}, children);
}

const paragraph = (...children) => html("p", {}, children);
const faint = (...children) => html("p", { class: "faint" }, children);
const link = (onclick, ...children) => html("button", { class: "link", onclick }, children);
const swatch = (item) => html("span", { class: `swatch ${item.color ?? ""}` });
const section = (title, children) => children.length > 0 && [html("h3", {}, title), children];

// Returns the elements of the first few items, and a button that adds more.
function fewAtFirst(items, toElement, count = 30) {
  const onclick = () => {
    const added = fewAtFirst(items.slice(count), toElement, 200);
    more.replaceWith(...added);
    added[0].focus();
  };
  const more = html("button", { class: "link faint", onclick }, `and ${items.length - count} more…`);
  return [...items.slice(0, count).map((item) => toElement(item)), ...(items.length > count ? [more] : [])];
}

// Returns a handler that runs the action named after the key, and leaves the browser's own shortcuts alone.
function onKeys(actions) {
  return (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key](event);
  };
}
