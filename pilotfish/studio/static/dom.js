// Building elements. Strings only ever become text, so names and labels cannot become markup.

function filled(element, properties, children) {
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (value === null || value === undefined || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replace an element's children. Lists are flattened, and null, undefined and false left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

/** An HTML element, such as h("button.primary", { onclick }, "Save"). */
export function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = filled(document.createElement(tag || "div"), properties, children);
  element.classList.add(...classes);
  return element;
}

export const svg = (tag, properties, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

/** A button that shows its key, and leaves the keyboard to the screen when it is clicked. */
export const button = (text, onclick, { key, kind, ...properties } = {}) =>
  h(
    kind ? `button.${kind}` : "button",
    { type: "button", onclick, onmousedown: (event) => event.preventDefault(), ...properties },
    text,
    key && h("kbd", { "aria-hidden": "true" }, key),
  );

/** A table that sorts by a click on a heading. A column is { title, value, show, numeric }; an empty one is left out. */
export function sortableTable(allColumns, rows, order, rowProperties = () => ({})) {
  const columns = allColumns.filter((column) => rows.some((row) => column.value(row) != null));
  const table = h("table");
  let limit = 300;
  const compare = new Intl.Collator(undefined, { numeric: true }).compare;
  const draw = () => {
    const by = columns.find((column) => column.title === order.title);
    const sorted = !by ? rows : rows.toSorted((one, other) => {
      const [a, b] = [by.value(one), by.value(other)];
      if (a == null || b == null) return (a == null) - (b == null);
      return (by.numeric ? a - b : compare(a, b)) * (order.down ? -1 : 1);
    });
    const heading = (column) =>
      h(column.numeric ? "th.number" : "th", {
        "aria-sort": column === by && (order.down ? "descending" : "ascending"),
        onclick: () => {
          Object.assign(order, { down: column === by && !order.down, title: column.title });
          draw();
        },
      }, column.title);
    const cell = (row) => (column) =>
      h(column.numeric ? "td.number" : "td", null, (column.show ?? column.value)(row) ?? "–");
    const more = () => { limit += 1000; draw(); };
    fill(table,
      h("thead", null, h("tr", null, columns.map(heading))),
      h("tbody", null,
        sorted.slice(0, limit).map((row) => h("tr", rowProperties(row), columns.map(cell(row)))),
        sorted.length > limit && h("tr", null, h("td", { colspan: columns.length },
          button(`Show more of the other ${sorted.length - limit}`, more)))));
  };
  draw();
  return table;
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const fixed = (value, digits, unit = "") => (value == null ? null : value.toFixed(digits) + unit);
export const counted = (count, noun, plural = `${noun}s`) => `${count} ${count === 1 ? noun : plural}`;

/** Seconds as 1:07, or with `digits` as 1:07.40. */
export function clock(seconds, digits = 0) {
  const rounded = Number(seconds.toFixed(digits));
  const rest = (rounded % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  return `${Math.floor(rounded / 60)}:${rest}`;
}
