// The side bar: what is wrong, the camera, the selection's fields, what setup saw and the scene's contents.

import { CameraPanel, FitPanel, MarksPanel, PointsPanel } from "./camera_panels.js";
import { acceptSeats, chooseTool, copy, flipLine, remove, selectSeats, turn } from "./commands.js";
import { capitalised, html } from "./dom.js";
import { same, toServer } from "./drafts.js";
import { KEYS, isSingle, kindOf } from "./entries.js";
import { Panel, buttons } from "./panel.js";

class Problems extends Panel {
  layout() {
    const { trouble, disputed, file, view, draft, saved } = this.editor;
    const problems = [
      trouble,
      disputed && "The page and the file disagree. Press Save to choose.",
      ...view.problems,
      !view.problems.length && same(toServer(draft), toServer(saved)) && file.problem,
    ];
    return problems.filter(Boolean);
  }

  build(problems) {
    return problems.map((problem) => html("p", { className: "error" }, problem));
  }
}

class Inspector extends Panel {
  layout() {
    const { selection } = this.editor;
    const chosen = selection
      .filter(({ key }) => !["points", "marks"].includes(key))
      .map((place) => [place.key, this.editor.at(place)])
      .map(([key, entry]) => ({
        key,
        kind: kindOf(key, entry),
        uid: entry.uid,
        corners: entry.polygon?.length,
      }));
    return chosen.length > 0 && chosen;
  }

  build(chosen) {
    const [{ key, kind, uid, corners = 0 }] = chosen;
    const isOne = chosen.length === 1;
    if (chosen.every(({ kind }) => kind === "proposal")) {
      return [
        html("h2", {}, isOne ? "Proposed seat" : `${chosen.length} proposed seats`),
        buttons(this.button("Accept", acceptSeats, { id: "accept" }), this.button("Dismiss", remove)),
      ];
    }
    const read = (draft) => draft[key].find((entry) => entry.uid === uid);
    const write = (draft, values) => Object.assign(read(draft), values);
    const { shape, polygon, id, ...fields } = this.editor.fields(kind);
    return [
      html(
        "h2",
        {},
        isOne ? capitalised(kind === "person" ? "test person" : kind) : `${chosen.length} selected`,
      ),
      ...(isOne ? this.form({ ...(id && { id }), ...fields }, read, write, uid) : []),
      isOne && corners > 0 && html("p", {}, "Corners, X and Y in metres:"),
      ...Array.from({ length: isOne ? corners : 0 }, (_, index) => this.#corner(index, read, uid)),
      kind !== "person" &&
        buttons(
          isOne && kind === "line" && this.button("Flip sides", flipLine, { id: "flip" }),
          !isSingle(key) && this.button("Copy", copy, { id: "copy", title: "Ctrl+D" }),
          this.button("Turn 90°", (editor) => turn(editor, 90), {
            id: "turn",
            title: "R turns by 15°",
            repeats: true,
          }),
          this.button("Delete", remove, { id: "delete" }),
          key === "tables" && this.button("Select its seats too", selectSeats, { id: "with-seats" }),
        ),
    ];
  }

  #corner(index, read, uid) {
    const inputs = ["x", "y"].map((name, axis) => {
      const value = () => read(this.editor.draft).polygon[index][axis];
      const write = (draft, typed) => (read(draft).polygon[index][axis] = typed);
      const input = this.control(`corner-${name}${index + 1}`, {}, value, write, uid);
      return Object.assign(input, { ariaLabel: `${name} of corner ${index + 1}` });
    });
    const drop = (editor) => editor.change((draft) => void read(draft).polygon.splice(index, 1));
    return this.listRow(index + 1, drop, ...inputs);
  }
}

class Sightings extends Panel {
  layout() {
    const { draft, isCalibrating } = this.editor;
    const [seats, hasWalked] = [draft.proposed_seats.length, draft.walked?.length > 0];
    return !isCalibrating && (seats > 0 || hasWalked) && { seats, hasWalked };
  }

  build({ seats, hasWalked }) {
    const { editor } = this;
    const all = editor.draft.proposed_seats.map((_, index) => ({ key: "proposed_seats", index }));
    const onchange = ({ target }) => editor.run(() => (editor.showsWalked = target.checked));
    const toggle = html("input", { type: "checkbox", name: "walked", checked: editor.showsWalked, onchange });
    return [
      html("h2", {}, "Seen in the footage"),
      hasWalked && html("label", { className: "row" }, toggle, "Dots where people walked"),
      seats > 0 &&
        html(
          "p",
          {},
          `People sat in ${seats} ${seats > 1 ? "places" : "place"}, marked “seat?”. A seat is watched once you accept it.`,
        ),
      seats > 0 &&
        buttons(
          this.button("Accept all", () => acceptSeats(editor, all), { id: "accept-all" }),
          this.button("Dismiss all", () => remove(editor, all)),
        ),
    ];
  }
}

class Contents extends Panel {
  layout() {
    const { draft, isCalibrating } = this.editor;
    const chips = KEYS.filter((key) => !["points", "marks"].includes(key)).flatMap((key) =>
      draft[key].map((entry, index) => [{ key, index }, entry.id ?? kindOf(key, entry)]),
    );
    return !isCalibrating && chips.length > 0 && chips;
  }

  build(layout) {
    const chips = layout.map(([place, name]) => {
      const choose = async (editor) => {
        await chooseTool(editor, "select");
        await editor.select([place]);
      };
      const chip = this.button(name, choose, { className: place.key });
      return this.live(chip, () => (chip.ariaPressed = this.editor.isSelected(place)));
    });
    return [html("h2", {}, "In the scene"), buttons(...chips)];
  }
}

/** The buttons above the picture, which show the empty view or a frame with people. */
class Frames extends Panel {
  layout() {
    const { file, tool } = this.editor;
    return (file.frames.length > 0 || tool === "figure") && file.frames;
  }

  build(frames) {
    if (!frames.length) return ["To see people, put pictures in the scene's folder “people” and reload."];
    return [null, ...frames].map((frame, number) => {
      const button = this.button(frame ? `${number}` : "Empty", (editor) => (editor.frame = frame), {
        title: frame ? "A frame with people" : "The view without people",
      });
      return this.live(button, () => (button.ariaPressed = frame === (this.editor.frame ?? null)));
    });
  }
}

export const createPanels = (editor) =>
  Object.entries({
    problems: Problems,
    camera: CameraPanel,
    points: PointsPanel,
    marks: MarksPanel,
    fitting: FitPanel,
    inspector: Inspector,
    sightings: Sightings,
    contents: Contents,
    frames: Frames,
  }).map(([id, Section]) => new Section(editor, id));
