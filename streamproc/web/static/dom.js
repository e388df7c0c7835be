// Builds elements and updates the page in place. Strings only ever become text nodes, never markup.

const SVG_TAGS = new Set(["svg", "g", "path", "line", "rect", "circle", "text", "title"]);

/** An element. The tag may carry classes, as in "p.note", and the attributes may be left out. */
export function h(spec, ...rest) {
  const [tag, ...classes] = spec.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(rest[0]?.constructor === Object ? rest.shift() : {})) {
    if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...rest.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

let held; // the rows under the mouse

/** While the mouse is over a table's rows, they keep their places. `redraw` is called when it leaves them. */
export function holdRowsUnderPointer(redraw) {
  const hold = (rows) => {
    const before = held;
    held = rows;
    if (before && before !== rows) redraw();
  };
  document.addEventListener("pointerover", (event) => hold(event.pointerType === "mouse" ? event.target.closest(".list tbody") : null));
  document.documentElement.addEventListener("pointerleave", () => hold(null));
}

/** Bring the rows' figures up to date where they are. A row that has left is greyed, and a new one waits. */
function updateInPlace(rows, fresh) {
  const byKey = new Map([...fresh.childNodes].map((row) => [keyOf(row), row]));
  for (const row of rows.childNodes) byKey.has(keyOf(row)) ? update(row, byKey.get(keyOf(row))) : row.classList.add("gone");
  return rows;
}

/** Make the parent's children like these, keeping the nodes that match, and with them focus and selected text. */
export function patch(parent, children) {
  const spare = new Map();
  for (const node of parent.childNodes) {
    if (!spare.has(keyOf(node))) spare.set(keyOf(node), []);
    spare.get(keyOf(node)).push(node);
  }
  const wanted = children.filter(Boolean).map((fresh) => {
    const old = spare.get(keyOf(fresh))?.shift();
    return old ? update(old, fresh) : fresh;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  wanted.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

function update(old, fresh) {
  if (old === held) return updateInPlace(old, fresh);
  if (old.nodeName === "SELECT" && old.dataset.chosen === fresh.dataset.chosen) {
    if (old === document.activeElement) return old; // changing the options of an open menu would close it
  }
  if (old.isEqualNode(fresh)) return old;
  if (old.nodeType === Node.TEXT_NODE) {
    old.data = fresh.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const chosen = fresh.value;
  patch(old, [...fresh.childNodes]);
  if (old.nodeName === "SELECT") old.value = chosen;
  return old;
}
