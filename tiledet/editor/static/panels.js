// The side bar: the camera, the floor points, the selection's fields and the scene's contents.

import { chooseTool, copy, fitCamera, mountCamera, nudge, remove, selectSeats, update } from "./commands.js";
import { byId, html } from "./dom.js";
import { same } from "./editor.js";
import { KEYS, isSingle, kindOf } from "./entries.js";

const POOR_FIT = 0.005; // of the picture's longer side
const LABELS = { yaw_deg: "turn", fov_deg: "field of view", center: "centre", base: "underside" };

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

/** A section that is built anew only when its `layout` changes, so that typing is never cut short. */
class Panel {
  #built;
  #refreshers = [];

  constructor(editor, id) {
    Object.assign(this, { editor, element: byId(id) });
  }

  draw() {
    const layout = this.layout();
    if (!same(layout, this.#built)) {
      [this.#built, this.#refreshers] = [layout, []];
      this.element.replaceChildren(...this.build().filter(Boolean));
    }
    for (const refresh of this.#refreshers) refresh();
  }

  /** Calls `refresh(element)` after every change. */
  live(element, refresh) {
    this.#refreshers.push(() => refresh(element));
    return element;
  }

  button(text, command, properties = {}) {
    return html(
      "button",
      { onclick: () => this.editor.run(() => command(this.editor)), ...properties },
      text,
    );
  }

  /** A control for a value of a JSON Schema `field`, which `read()` gives and `write(draft, value)` sets. */
  control(name, field, read, write) {
    const { type, enum: options } = field.anyOf?.[0] ?? field;
    const input = options
      ? html("select", { name }, ...options.map((option) => html("option", {}, option)))
      : html("input", { name, step: "any", type: { boolean: "checkbox", string: "text" }[type] ?? "number" });
    const property = type === "boolean" ? "checked" : "value";
    input.onchange = () => {
      const value =
        input.value === "" ? null : input.type === "number" ? input.valueAsNumber : input[property];
      this.editor.run(() => this.editor.change((draft) => void write(draft, value)));
    };
    return this.live(input, () => input === document.activeElement || (input[property] = read() ?? ""));
  }

  /** A row for each of `fields`, of the entry that `read(draft)` gives and `write(draft, values)` changes. */
  form(fields, read, write) {
    return Object.entries(fields)
      .filter(([name]) => name !== "shape" && name !== "polygon")
      .map(([name, field]) => {
        const value = (draft = this.editor.draft) => read(draft)[name] ?? field.default;
        const controls = field.prefixItems?.map((part, axis) =>
          this.control(
            `${name}-${axis}`,
            part,
            () => value()[axis],
            (draft, typed) => write(draft, { [name]: value(draft).with(axis, typed) }),
          ),
        ) ?? [
          this.control(name, field, value, (draft, typed) => write(draft, { [name]: typed ?? undefined })),
        ];
        const label = capitalised(LABELS[name] ?? name.replace("_deg", "").replace("_", " "));
        return row(name.endsWith("_deg") ? `${label} (°)` : label, ...controls);
      });
  }
}

const row = (label, ...controls) => html("label", { className: "row" }, html("span", {}, label), ...controls);
const buttons = (...children) => html("div", { className: "buttons" }, ...children);

class CameraPanel extends Panel {
  layout() {
    const { draft, tool } = this.editor;
    return {
      isOpen: tool === "point" || !draft.camera,
      isMounted: Boolean(draft.camera && !draft.camera.matrix),
    };
  }

  build() {
    const { isOpen, isMounted } = this.layout();
    const summary = this.live(html("p"), (element) => (element.textContent = this.#summary()));
    const heading = html("h2", {}, "Camera");
    if (!isOpen) return [heading, summary, this.button("Calibrate", (editor) => chooseTool(editor, "point"))];
    if (!isMounted)
      return [heading, summary, this.button("Enter its mounting instead", mountCamera, { id: "mount" })];
    const write = (draft, values) => Object.assign(draft.camera, values);
    return [heading, ...this.form(this.editor.file.fields.Mounting, (draft) => draft.camera, write)];
  }

  #summary() {
    const { camera } = this.editor.view;
    if (!camera) return "Not calibrated yet.";
    const [tilt, wide] = [camera.tilt_deg, camera.fov_deg].map(Math.round);
    return `${camera.position[2].toFixed(2)} m up, tilted ${tilt}° down, ${wide}° wide${camera.fisheye ? ", fisheye" : ""}.`;
  }
}

class PointsPanel extends Panel {
  #lens = html("select", { name: "lens" });
  #fov = html("input", { name: "lens-fov", type: "number", step: "any", value: 90 });

  constructor(editor, id) {
    super(editor, id);
    const choices = {
      fit: "Fit it too",
      keep: "Keep as it is",
      pinhole: "Ordinary, known angle",
      fisheye: "Fisheye, known angle",
    };
    this.#lens.append(...Object.entries(choices).map(([value, text]) => html("option", { value }, text)));
    this.#lens.onchange = () => this.draw();
    // Floor points cannot recover a measured lens, so one is kept unless the user says otherwise.
    const { lens } = editor.file;
    if (lens && (!editor.draft.camera || lens.fisheye || lens.distortion.some(Boolean)))
      this.#lens.value = "keep";
  }

  layout() {
    const { draft, tool, selection } = this.editor;
    const isOpen = tool === "point" || selection[0]?.key === "points";
    return (
      isOpen && { count: draft.points.length, hasAngle: ["pinhole", "fisheye"].includes(this.#lens.value) }
    );
  }

  build() {
    if (!this.layout()) return [];
    return [
      html("h2", {}, "Floor points"),
      html("p", {}, "Four or more, spread out. X and Y are in metres, with Y 90° to the left of X."),
      ...this.editor.draft.points.map((_, index) => this.#row(index)),
      row("Lens", this.#lens),
      this.layout().hasAngle && row("Field of view (°)", this.#fov),
      buttons(
        this.button("Fit the camera", (editor) => fitCamera(editor, this.#chosenLens()), {
          id: "fit",
          className: "primary",
        }),
      ),
    ];
  }

  #chosenLens() {
    const choice = this.#lens.value;
    if (choice === "fit") return {};
    if (choice === "keep") return { lens: this.editor.draft.camera ?? this.editor.file.lens };
    return { fov_deg: this.#fov.valueAsNumber || 0, fisheye: choice === "fisheye" };
  }

  #row(index) {
    const { editor } = this;
    const inputs = ["x", "y"].map((name, axis) => {
      const write = (draft, value) => (draft.points[index].floor[axis] = value);
      const input = this.control(
        `${name}${index + 1}`,
        {},
        () => editor.draft.points[index].floor[axis],
        write,
      );
      return Object.assign(input, { placeholder: name, ariaLabel: `${name} of point ${index + 1}` });
    });
    const miss = this.live(html("output"), (output) => {
      const point = editor.view.points[index];
      output.value = !point ? "" : point.shown ? `${point.error.toFixed(1)} px` : "unseen";
      output.className =
        point && (!point.shown || point.error > POOR_FIT * Math.max(...editor.file.size)) ? "error" : "";
    });
    const drop = this.button("×", () => remove(editor, [{ key: "points", index }]), {
      title: "Delete this point",
    });
    return html("div", { className: "row" }, html("span", {}, `${index + 1}`), ...inputs, miss, drop);
  }
}

class Inspector extends Panel {
  layout() {
    const { draft, selection } = this.editor;
    return selection
      .filter(({ key }) => key !== "points")
      .map((place) => [place, kindOf(place.key, draft[place.key][place.index])]);
  }

  build() {
    const chosen = this.layout();
    if (!chosen.length) return [];
    const [[place, kind]] = chosen;
    const read = (draft) => draft[place.key][place.index];
    const write = (draft, values) => update(draft, place, values);
    return [
      html("h2", {}, chosen.length > 1 ? `${chosen.length} selected` : capitalised(kind)),
      ...(chosen.length > 1 ? [] : this.form(this.editor.fields(kind), read, write)),
      kind !== "person" &&
        buttons(
          !isSingle(place.key) && this.button("Copy", copy, { id: "copy", title: "Ctrl+D" }),
          this.button("Turn 90°", (editor) => nudge(editor, [0, 0], 90), {
            id: "turn",
            title: "R turns by 15°",
          }),
          this.button("Delete", remove, { id: "delete" }),
          place.key === "tables" && this.button("Select its seats too", selectSeats, { id: "with-seats" }),
        ),
    ];
  }
}

class Contents extends Panel {
  layout() {
    const { draft } = this.editor;
    return KEYS.filter((key) => key !== "points").flatMap((key) =>
      draft[key].map((entry, index) => [{ key, index }, entry.id ?? kindOf(key, entry)]),
    );
  }

  build() {
    const chips = this.layout().map(([place, name]) => {
      const choose = async (editor) => {
        await chooseTool(editor, "select");
        await editor.select([place]);
      };
      const chip = this.button(name, choose, { className: place.key });
      return this.live(chip, () => (chip.ariaPressed = this.editor.isSelected(place)));
    });
    return chips.length ? [html("h2", {}, "In the scene"), buttons(...chips)] : [];
  }
}

export const createPanels = (editor) => [
  new CameraPanel(editor, "camera"),
  new PointsPanel(editor, "points"),
  new Inspector(editor, "inspector"),
  new Contents(editor, "contents"),
];
