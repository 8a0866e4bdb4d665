// The side bar's sections on the camera: its mounting, the points and marks, and the fit to them.

import { chooseTool, fitCamera, mount, openMounting, remove } from "./commands.js";
import { html } from "./dom.js";
import { Panel, buttons, row } from "./panel.js";

const LENSES = {
  fit: "Fit it too",
  keep: "Keep as it was",
  pinhole: "Ordinary, known angle",
  fisheye: "Fisheye, known angle",
};
const MARKS = { figure: "Person", upright: "Upright", parallel: "Parallel", length: "Length" };

export class CameraPanel extends Panel {
  layout() {
    const { draft, view, isCalibrating, showsMounting } = this.editor;
    const isMounting = isCalibrating && Boolean(draft.camera && (showsMounting || !draft.camera.matrix));
    return { isCalibrating, isMounting, hasLens: isMounting && Boolean(view.camera.lens) };
  }

  build({ isCalibrating, isMounting, hasLens }) {
    const head = [html("h2", {}, "Camera"), this.text("p", () => this.#summary())];
    if (!isCalibrating) return [...head, this.button("Calibrate", (editor) => chooseTool(editor, "camera"))];
    if (!isMounting)
      return [...head, this.button("Enter its mounting instead", openMounting, { id: "mount" })];

    const { position, fov_deg, fisheye, ...angles } = this.editor.file.fields.Mounting;
    const read = (draft) => (draft.camera.matrix ? this.editor.view.camera : draft.camera);
    const write = (draft, values) => mount(draft, this.editor.view.camera, values);
    const coordinate = (name, axis) =>
      this.control(
        name,
        {},
        () => read(this.editor.draft).position[axis],
        (draft, typed) => write(draft, { position: read(draft).position.with(axis, typed) }),
      );
    const useIdealLens = (editor) => editor.change((draft) => write(draft, { lens: undefined }));
    return [
      ...head,
      row("Height (m)", coordinate("camera-height", 2)),
      row("X and Y (m)", coordinate("camera-x", 0), coordinate("camera-y", 1)),
      ...this.form(hasLens ? angles : { ...angles, fov_deg, fisheye }, read, write),
      html("p", {}, "Tilt is 0° when level and 90° straight down. A heading of 90° looks along +Y."),
      hasLens && html("p", {}, "The lens stays as it is, with its distortion."),
      hasLens && this.button("Use an ideal lens instead", useIdealLens, { id: "ideal" }),
    ];
  }

  #summary() {
    const { view, draft } = this.editor;
    if (!view.camera) return "Not calibrated yet. Mark people in the picture, or four points of the floor.";
    const { position, tilt_deg, fov_deg, fisheye } = view.camera;
    const lens = `${Math.round(fov_deg)}° wide${fisheye ? ", fisheye" : ""}`;
    const percent = Math.ceil(100 * draft.distance_error);
    const doubt = !percent
      ? ""
      : percent > 99
        ? " Distances are still unknown."
        : ` Distances may be off by ${percent}%.`;
    return `${position[2].toFixed(2)} m up, tilted ${Math.round(tilt_deg)}° down, ${lens}.${doubt}`;
  }
}

/** A list of the points or of the marks, which is open while there are any or their tool is chosen. */
class Evidence extends Panel {
  dropper(key, index) {
    return (editor) => remove(editor, [{ key, index }]);
  }

  /** What `describe` says of the server's finding on an entry, in red if the camera does not fit it. */
  finding(key, index, describe) {
    return this.live(html("output"), (output) => {
      const found = this.editor.view[key][index];
      output.value = found ? describe(found) : "";
      output.className = found?.is_off ? "error" : "";
    });
  }
}

export class PointsPanel extends Evidence {
  layout() {
    const { draft, tool, isCalibrating } = this.editor;
    return (
      isCalibrating && (tool === "point" || draft.points.length > 0) && draft.points.map(({ uid }) => uid)
    );
  }

  build(uids) {
    return [
      html("h2", {}, "Floor points"),
      html("p", {}, "Five or more, spread out. X and Y are in metres, with Y 90° to the left of X."),
      ...uids.map((uid, index) => this.#row(uid, index)),
    ];
  }

  #row(uid, index) {
    const inputs = ["x", "y"].map((name, axis) => {
      const read = () => this.editor.draft.points[index].floor[axis];
      const write = (draft, value) => (draft.points[index].floor[axis] = value);
      const input = this.control(`${name}${index + 1}`, {}, read, write, uid);
      return Object.assign(input, { placeholder: name, ariaLabel: `${name} of point ${index + 1}` });
    });
    const miss = this.finding("points", index, ({ shown, error }) =>
      shown ? `${error.toFixed(1)} px` : "unseen",
    );
    return this.listRow(index + 1, this.dropper("points", index), ...inputs, miss);
  }
}

export class MarksPanel extends Evidence {
  layout() {
    const { draft, isCalibrating } = this.editor;
    const isOverruled = draft.points.filter(({ floor }) => !floor.includes(null)).length >= 4;
    return (
      isCalibrating && draft.marks.length > 0 && { isOverruled, uids: draft.marks.map(({ uid }) => uid) }
    );
  }

  build({ isOverruled, uids }) {
    const note = isOverruled
      ? "The floor points give the camera, and these only check it."
      : "Type a height or length if you know it. On the right is what the camera makes of it.";
    return [html("h2", {}, "Marks"), html("p", {}, note), ...uids.map((uid, index) => this.#row(uid, index))];
  }

  #row(uid, index) {
    const { kind, frame = null } = this.editor.draft.marks[index];
    const field = (name, schema, placeholder) => {
      const read = () => this.editor.draft.marks[index][name];
      const write = (draft, value) => (draft.marks[index][name] = value ?? undefined);
      const input = this.control(`${name}${index + 1}`, schema, read, write, uid);
      return Object.assign(input, { placeholder, ariaLabel: `${name} of mark ${index + 1}` });
    };
    const inputs = {
      figure: () => field("metres", {}, "1.70"),
      length: () => field("metres", {}, "metres"),
      parallel: () => field("group", { type: "string" }, "group"),
      upright: () => html("i"),
    };
    const reveal = (editor) =>
      editor.show(editor.draft, [{ key: "marks", index }], kind === "figure" ? { frame } : {});
    const verdict = ({ metres, is_off }) => (metres ? `${metres.toFixed(2)} m` : is_off ? "no fit" : "fits");
    const parts = [this.button(MARKS[kind], reveal), inputs[kind](), this.finding("marks", index, verdict)];
    return this.listRow(index + 1, this.dropper("marks", index), ...parts);
  }
}

export class FitPanel extends Panel {
  layout() {
    const { draft, tool, isCalibrating } = this.editor;
    const isOpen = isCalibrating && (tool !== "camera" || draft.points.length + draft.marks.length > 0);
    return isOpen && { hasStart: Boolean(draft.start), hasAngle: !["fit", "keep"].includes(draft.fit.lens) };
  }

  build({ hasStart, hasAngle }) {
    const setting = (name, key, field) =>
      this.control(
        name,
        field,
        () => this.editor.draft.fit[key],
        (draft, value) => (draft.fit[key] = value),
      );
    const lenses = Object.keys(LENSES).filter((lens) => hasStart || lens !== "keep");
    const state = () =>
      this.editor.draft.fit.is_on
        ? "The camera follows every change to the points and marks."
        : "The camera stays as it is until you fit it.";
    return [
      row("Lens", setting("lens", "lens", { enum: lenses, labels: LENSES })),
      hasAngle && row("Field of view (°)", setting("lens-fov", "fov_deg", {})),
      buttons(this.button("Fit the camera", fitCamera, { id: "fit", className: "primary" })),
      this.text("p", state),
    ];
  }
}
