// The parts of the side bar: sections, buttons, and fields that are typed into.

import { byId, html } from "./dom.js";
import { same } from "./drafts.js";

export const row = (label, ...controls) =>
  html("label", { className: "row" }, html("span", {}, label), ...controls);
export const buttons = (...children) => html("div", { className: "buttons" }, ...children);

/** A number as people type it, with a decimal point or comma. */
function parsedNumber(text) {
  const typed = text.trim().replace("−", "-");
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(typed))
    throw new Error(`${typed} could be ${typed.replace(",", ".")} or ${typed.replace(",", "")}.`);
  if (!/^[-+]?(\d+[.,]?\d*|[.,]\d+)$/.test(typed)) throw new Error(`“${typed}” is not a number.`);
  return Number(typed.replace(",", "."));
}

/** A section that is built anew only when its `layout` changes, so that typing is never cut short. */
export class Panel {
  #built;
  #refreshers = [];

  constructor(editor, id) {
    Object.assign(this, { editor, element: byId(id) });
  }

  draw() {
    const layout = this.layout();
    if (!same(layout, this.#built)) {
      [this.#built, this.#refreshers] = [layout, []];
      this.element.replaceChildren(...(layout ? this.build(layout) : []).filter(Boolean));
    }
    for (const refresh of this.#refreshers) refresh();
  }

  /** Calls `refresh(element)` after every change. */
  live(element, refresh) {
    this.#refreshers.push(() => refresh(element));
    return element;
  }

  text(tag, read) {
    return this.live(html(tag), (element) => (element.textContent = read()));
  }

  /** A double click counts once, unless the button `repeats`: the next row's may have slid under the pointer. */
  button(text, command, { repeats = false, ...properties } = {}) {
    const onclick = ({ detail }) => (repeats || detail < 2) && this.editor.run(() => command(this.editor));
    return html("button", { onclick, ...properties }, text);
  }

  /**
   * A control for a value of a JSON Schema `field`, which `read()` gives and `write(draft, value)` sets.
   * A refused value stays in it, marked. `owner` tells controls of one name apart.
   */
  control(name, field, read, write, owner = "") {
    const { editor } = this;
    const { type = "number", enum: options, labels = {} } = field.anyOf?.[0] ?? field;
    const isNumber = !options && ["number", "integer"].includes(type);
    const input = options
      ? html("select", { name }, ...options.map((value) => html("option", { value }, labels[value] ?? value)))
      : html("input", { name, type: type === "boolean" ? "checkbox" : "text", autocomplete: "off" });
    const property = type === "boolean" ? "checked" : "value";
    const key = `${owner} ${name}`;
    let isTyping = false;

    input.oninput = () => (isTyping = input.type === "text");
    input.onchange = () => {
      const typed = input[property];
      editor.run(async () => {
        try {
          const value = typed === "" ? null : isNumber ? parsedNumber(typed) : typed;
          await editor.change((draft) => void write(draft, value));
          editor.refusals.delete(key);
        } catch (error) {
          if (input.type === "text") editor.refusals.set(key, { typed, reason: error.message });
          throw error;
        } finally {
          isTyping &&= input[property] !== typed;
        }
      });
    };
    input.onkeydown = (event) => {
      if (event.key === "Escape") [isTyping, input[property]] = [false, read() ?? ""];
      const sign = isNumber && { ArrowUp: 1, ArrowDown: -1 }[event.key];
      if (!sign) return;
      event.preventDefault();
      const step = (type === "integer" || name.endsWith("_deg") ? 1 : 0.01) * (event.shiftKey ? 10 : 1);
      input.value = Number((Number(input.value.replace(",", ".")) + sign * step).toFixed(6));
      input.onchange();
    };
    return this.live(input, () => {
      const refusal = editor.refusals.get(key);
      input.ariaInvalid = Boolean(refusal);
      if (!(isTyping && input === document.activeElement)) input[property] = refusal?.typed ?? read() ?? "";
    });
  }

  /** A row for each of `fields`, of the entry that `read(draft)` gives and `write(draft, values)` changes. */
  form(fields, read, write, owner) {
    return Object.entries(fields).map(([name, field]) => {
      const value = (draft = this.editor.draft) => read(draft)[name] ?? field.default;
      const writePart = (axis) => (draft, typed) => write(draft, { [name]: value(draft).with(axis, typed) });
      const writeWhole = (draft, typed) => write(draft, { [name]: typed ?? undefined });
      const controls = field.prefixItems?.map((part, axis) =>
        this.control(`${name}-${axis}`, part, () => value()[axis], writePart(axis), owner),
      ) ?? [this.control(name, field, value, writeWhole, owner)];
      const unit = name.endsWith("_deg") ? " (°)" : name === "longest_stay" ? " (s)" : "";
      return row(field.title + unit, ...controls);
    });
  }

  /** A numbered row of a list, with a button that runs `drop`. */
  listRow(number, drop, ...controls) {
    const button = this.button("×", drop, { title: "Delete", className: "drop" });
    return html("div", { className: "row" }, html("span", {}, `${number}`), ...controls, button);
  }
}
