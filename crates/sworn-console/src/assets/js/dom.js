// Building elements. A string always becomes a text node, and never markup.

/**
 * @typedef {Node | string | null | undefined | false} Child
 * @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes] A function listens for the event that its name gives.
 * @param {...(Child | Child[])} children
 */
export function el(tag, attributes = {}, ...children) {
  return fill(assign(document.createElement(tag), attributes), ...children);
}

/**
 * @param {string} tag
 * @param {Attributes} [attributes]
 * @param {...(Child | Child[])} children
 */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fill(assign(element, attributes), ...children);
}

/**
 * Replaces an element's children. Those that stay are not moved, which would lose the focus.
 *
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {...(Child | Child[])} children
 */
export function fill(parent, ...children) {
  const wanted = children.flat().flatMap((child) => (child ? [child] : []));
  const staying = new Set(wanted);
  for (const child of [...parent.childNodes]) if (!staying.has(child)) child.remove();
  let next = parent.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(typeof child === "string" ? new Text(child) : child, next);
  }
  return parent;
}

/**
 * @template {Element} Target
 * @param {Target} element
 * @param {Attributes} attributes
 */
function assign(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  return element;
}

/**
 * A menu with its label.
 *
 * @param {string} label
 * @param {(string | string[])[]} choices Each is a value, or a value and then what it shows.
 * @param {string} chosen
 * @param {(choice: string) => void} onChoose
 */
export function menu(label, choices, chosen, onChoose) {
  const options = choices.map((choice) => {
    const [value, text = value] = [choice].flat();
    return el("option", { value, selected: value === chosen }, text);
  });
  const change = (/** @type {{ target: HTMLSelectElement }} */ event) =>
    onChoose(event.target.value);
  const select = el("select", { name: label, change }, options);
  return el("label", { class: "inline" }, el("span", {}, label), select);
}

/**
 * A button that acts once for a double click, and not again until its action has ended.
 *
 * @param {Attributes} attributes
 * @param {() => unknown} action
 * @param {...Child} contents
 */
export function actionButton(attributes, action, ...contents) {
  /** @param {MouseEvent} event */
  const click = async ({ detail }) => {
    if (detail > 1 || button.ariaDisabled) return;
    button.ariaDisabled = "true";
    try {
      await action();
    } finally {
      button.ariaDisabled = null;
    }
  };
  const button = el("button", { type: "button", ...attributes, click }, contents);
  return button;
}

/**
 * A page's title, with a line on what it is for and any controls.
 *
 * @param {string} title
 * @param {string | Node} purpose
 * @param {...Child} controls
 */
export function heading(title, purpose, ...controls) {
  return el(
    "header",
    { class: "heading" },
    el("div", {}, el("h1", {}, title), el("p", {}, purpose)),
    el("div", { class: "controls" }, controls),
  );
}
