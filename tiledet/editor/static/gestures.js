// What the mouse does in either pane. A press picks a gesture: a function of each move that follows.

import { add, chooseTool, closeOutline, moveSelection, update } from "./commands.js";
import { same } from "./editor.js";
import { KINDS, drawnOut, gripHeight, tableAt } from "./entries.js";
import { distance, minus, rounded } from "./vectors.js";

const SLIP = 4; // screen pixels that a click may move and still be a click
const CLOSE = 8; // screen pixels within which a click is on an outline's corner

export function listen(editor, pane) {
  const { element } = pane;
  element.oncontextmenu = (event) => event.preventDefault();
  element.onpointerdown = (down) => {
    document.activeElement.blur(); // A value half typed is entered first.
    element.setPointerCapture(down.pointerId);
    const target = { ...down.target.closest("[data-key], [data-handle]")?.dataset };
    const pans = down.button > 0 || (editor.tool === "select" && !target.key && !target.handle);
    const press = { at: pane.locate(down), shift: down.shiftKey, target };
    let gesture, latest;
    let dragged = false;
    if (!pans) editor.run(async () => (gesture = await begin(editor, pane, press)));

    element.onpointermove = (move) => {
      dragged ||= distance([move.clientX, move.clientY], [down.clientX, down.clientY]) > SLIP;
      if (!dragged) return;
      if (pans) return pane.pan(minus(press.at, pane.locate(move)));
      // Moves come faster than answers, so only the latest one waiting is used.
      const isWaiting = Boolean(latest);
      latest = { at: pane.locate(move), shift: move.shiftKey };
      if (isWaiting) return;
      editor.run(() => {
        const now = latest;
        latest = null;
        return gesture?.(now);
      });
    };
    element.onpointerup = element.onpointercancel = () => {
      element.onpointermove = element.onpointerup = element.onpointercancel = null;
      editor.run(async () => {
        editor.settle();
        if (pans && !dragged && down.button === 0) await editor.select([]);
        // Seats come several at a time. After placing anything else, one adjusts it.
        if (gesture && KINDS[editor.tool]?.make && editor.tool !== "seat") await chooseTool(editor, "select");
      });
    };
  };
}

function begin(editor, pane, press) {
  const { key, index, handle } = press.target;
  if (handle) return dragHandle(editor, pane, press, editor.handles[handle]);
  if (key === "points") return dragPoint(editor, pane, { key, index: Number(index) });
  if (key) return dragEntries(editor, pane, press, { key, index: Number(index) });
  if (editor.tool === "point") return addPoint(editor, pane, press);
  return KINDS[editor.tool].make ? place(editor, pane, press) : addCorner(editor, pane, press);
}

/** A gesture that previews `edit(draft, to, shift)` for the (x, y) under the pointer at `height`. */
const following = (editor, pane, height, edit) => async (move) => {
  const to = await pane.pick(move.at, height);
  await editor.preview((draft) => edit(draft, to, move.shift));
};

async function dragHandle(editor, pane, press, handle) {
  const [place] = editor.selection;
  if (press.shift && handle.without) return editor.preview((draft) => update(draft, place, handle.without()));
  const height = gripHeight(place.key, editor.at(place));
  return following(editor, pane, height, (draft, to, snap) => update(draft, place, handle.drag(to, snap)));
}

async function dragEntries(editor, pane, press, place) {
  if (press.shift) {
    const others = editor.selection.filter((each) => !same(each, place));
    return editor.select(editor.isSelected(place) ? others : [...others, place]);
  }
  if (!editor.isSelected(place)) await editor.select([place]);
  // A head or a pillar's top may be above the horizon, so these move as the pixel of their foot does.
  const foot = ["person", "obstacles"].includes(place.key) && pane.foot(place);
  const offset = foot ? minus(press.at, foot) : [0, 0];
  const height = gripHeight(place.key, editor.at(place));
  const from = await pane.pick(minus(press.at, offset), height);
  const follow = following(editor, pane, height, (draft, to) =>
    moveSelection(editor, draft, minus(to, from)),
  );
  return (move) => follow({ at: minus(move.at, offset) });
}

async function place(editor, pane, press) {
  const { key, make, prefix = editor.tool } = KINDS[editor.tool];
  const height = gripHeight(key, editor.full(key, make([0, 0])));
  const from = rounded(await pane.pick(press.at, height));
  const values = make(from);
  if (key === "seats") values.facing_deg = tableAt(editor.draft.tables, from)?.facing ?? values.facing_deg;
  await editor.preview((draft) => [add(draft, key, values, prefix)]);
  return following(editor, pane, height, (draft, to, snap) => [
    add(draft, key, { ...values, ...drawnOut(editor.full(key, values), from, to, snap) }, prefix),
  ]);
}

async function addCorner(editor, pane, press) {
  const corners = pane.marks().slice(editor.handles.length);
  const isOn = (corner) => corner && distance(corner, press.at) * pane.zoom < CLOSE;
  if (isOn(corners[0]) || isOn(corners.at(-1))) return closeOutline(editor);
  editor.sketch = [...editor.sketch, rounded(await pane.pick(press.at, 0))];
  editor.say(null);
  await editor.show();
}

/** A click on the picture makes a point, and one on the plan says where the selected point is. */
async function addPoint(editor, pane, press) {
  const [selected] = editor.selection;
  if (pane.name === "plan") {
    if (!selected) throw new Error("Click the point in the camera's picture first.");
    const gesture = await dragPoint(editor, pane, selected);
    await gesture(press);
    return gesture;
  }
  const gesture = ({ at }) =>
    editor.preview((draft) => [
      { key: "points", index: draft.points.push({ pixel: rounded(at), floor: [null, null] }) - 1 },
    ]);
  await gesture(press);
  return gesture;
}

async function dragPoint(editor, pane, place) {
  await editor.select([place]);
  if (pane.name === "plan")
    return following(editor, pane, 0, (draft, to) => update(draft, place, { floor: rounded(to) }));
  return ({ at }) => editor.preview((draft) => update(draft, place, { pixel: rounded(at) }));
}
