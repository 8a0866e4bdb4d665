// What the mouse does in either pane. A press picks a gesture: `drag` takes each move that follows, and
// then `drop` runs, or `click` if there was no move.

import { add, chooseTool, closeOutline, moveSelection, update } from "./commands.js";
import { same } from "./drafts.js";
import { KINDS, drawnOut, gripHeight, tableAt } from "./entries.js";
import { distance, minus, rounded } from "./vectors.js";
import { SLIP, onScreen } from "./viewport.js";

const CLOSE = 8; // screen pixels within which a click is on an outline's corner
const DOUBLE_CLICK = 500; // milliseconds

export function listen(editor, pane) {
  const { element } = pane;
  let lastClick;
  element.onpointerdown = (down) => {
    document.activeElement.blur(); // A value half typed is entered first.
    const under = document
      .elementsFromPoint(...onScreen(down))
      .map((each) => ({ ...each.closest("[data-key], [data-handle]")?.dataset }))
      .filter(({ key, handle }) => key || handle);
    if (down.button > 0 || (["select", "camera"].includes(editor.tool) && !under.length))
      return pane.panFrom(down, () => down.button === 0 && editor.run(() => editor.select([])));

    const isRepeat =
      down.timeStamp - lastClick?.timeStamp < DOUBLE_CLICK &&
      distance(onScreen(down), onScreen(lastClick)) <= SLIP;
    const press = { at: pane.locate(down), shift: down.shiftKey, under, isRepeat };
    let gesture, latest;
    editor.run(async () => {
      editor.isDragging = true;
      gesture = await begin(editor, pane, press);
    });
    const onDrag = (move) => {
      // Moves come faster than answers, so only the latest one waiting is used.
      const isWaiting = Boolean(latest);
      latest = { at: pane.locate(move), shift: move.shiftKey };
      if (isWaiting) return;
      editor.run(() => {
        const now = latest;
        latest = null;
        return gesture?.drag?.(now);
      });
    };
    pane.follow(down, onDrag, (dragged) => {
      lastClick = dragged ? null : down;
      editor.run(() => (dragged ? gesture?.drop : gesture?.click)?.());
      editor.run(async () => {
        editor.isDragging = false;
        editor.settle();
        // Seats come several at a time. After placing anything else, one adjusts it.
        if (gesture && KINDS[editor.tool]?.make && editor.tool !== "seat") await chooseTool(editor, "select");
      });
    });
  };
}

function begin(editor, pane, press) {
  const { key, index, handle, end } = press.under[0] ?? {};
  const place = { key, index: Number(index) };
  const kind = KINDS[editor.tool];
  // The second half of a double click may drag or close an outline, but adds and deletes nothing.
  if (press.isRepeat && (press.shift || (kind && !kind.values && !key))) return;
  if (handle) return dragHandle(editor, pane, press, editor.handles[handle]);
  if (key === "points") return dragPoint(editor, pane, place);
  if (key === "marks") return dragMark(editor, place, Number(end));
  if (key && editor.tool === "point") return dragPersonOrAddPoint(editor, pane, press);
  if (key) return dragEntries(editor, pane, press);
  if (editor.tool === "point") return addPoint(editor, pane, press);
  if (kind?.calibrates) return addMark(editor, pane, press);
  if (kind) return kind.make ? placeEntry(editor, pane, press) : addCorner(editor, pane, press);
}

/** A drag that previews `edit(draft, to, shift)` for the (x, y) under the pointer at `height`. */
const following = (editor, pane, height, edit) => ({
  drag: async (move) => {
    const to = await pane.pick(move.at, height);
    await editor.preview((draft) => edit(draft, to, move.shift));
  },
});

async function dragHandle(editor, pane, press, handle) {
  const [place] = editor.selection;
  if (press.shift && handle.without) return editor.preview((draft) => update(draft, place, handle.without()));
  const height = gripHeight(place.key, editor.at(place));
  return following(editor, pane, height, (draft, to, snap) => update(draft, place, handle.drag(to, snap)));
}

/** A drag takes what is selected, even from under something else. A click selects what is on top. */
async function dragEntries(editor, pane, press) {
  const places = press.under
    .filter(({ key }) => key)
    .map(({ key, index }) => ({ key, index: Number(index) }));
  const [top] = places;
  if (press.shift) {
    const others = editor.selection.filter((each) => !same(each, top));
    return editor.select(editor.isSelected(top) ? others : [...others, top]);
  }
  const place = places.find((each) => editor.isSelected(each)) ?? top;
  if (!editor.isSelected(place)) await editor.select([place]);
  const click = () => editor.isSelected(top) || editor.select([top]);
  if (place.key === "proposed_seats") return { click };
  // A head or a pillar's top may be above the horizon, so these move as the pixel of their foot does.
  const foot = ["person", "obstacles"].includes(place.key) && pane.foot(place);
  const offset = foot ? minus(press.at, foot) : [0, 0];
  const height = gripHeight(place.key, editor.at(place));
  let from;
  const { drag } = following(editor, pane, height, (draft, to) =>
    moveSelection(editor, draft, minus(to, from)),
  );
  return {
    click,
    drag: async (move) => {
      from ??= await pane.pick(minus(press.at, offset), height);
      await drag({ at: minus(move.at, offset) });
    },
  };
}

async function placeEntry(editor, pane, press) {
  const { key, make, prefix = editor.tool } = KINDS[editor.tool];
  const { tables } = editor.draft;
  const height = gripHeight(key, editor.full(key, make([0, 0])));
  const from = rounded(await pane.pick(press.at, height));
  const values = make(from);
  if ("facing_deg" in values) values.facing_deg = tableAt(tables, from)?.facing ?? values.facing_deg;
  await editor.preview((draft) => [add(draft, key, values, prefix)]);
  return following(editor, pane, height, (draft, to, snap) => [
    add(draft, key, { ...values, ...drawnOut(editor.full(key, values), from, to, snap, tables) }, prefix),
  ]);
}

async function addCorner(editor, pane, press) {
  const corners = pane.corners().slice(editor.handles.length);
  const isOn = (corner) => corner && distance(corner, press.at) * pane.zoom < CLOSE;
  if (isOn(corners[0]) || isOn(corners.at(-1))) return closeOutline(editor);
  const sketch = [...editor.sketch, rounded(await pane.pick(press.at, 0))];
  await editor.show(editor.draft, editor.selection, { sketch, message: null });
}

/** A click on the picture makes a point, and one on the plan places the point that has no place yet. */
async function addPoint(editor, pane, press) {
  let gesture = {
    drag: ({ at }) =>
      editor.preview((draft) => [add(draft, "points", { pixel: rounded(at), floor: [null, null] })]),
  };
  if (pane.name === "plan") {
    const index = editor.draft.points.findLastIndex(({ floor }) => floor.includes(null));
    if (index < 0) throw new Error("Click a new point in the camera's picture first, or drag a point here.");
    gesture = await dragPoint(editor, pane, { key: "points", index });
  }
  await gesture.drag(press);
  return gesture;
}

async function dragPersonOrAddPoint(editor, pane, press) {
  const { drag } = (await dragEntries(editor, pane, press)) ?? {};
  return { drag, click: () => press.isRepeat || addPoint(editor, pane, press) };
}

async function dragPoint(editor, pane, place) {
  await editor.select([place]);
  if (pane.name === "plan")
    return following(editor, pane, 0, (draft, to) => update(draft, place, { floor: rounded(to) }));
  return { drag: ({ at }) => editor.preview((draft) => update(draft, place, { pixel: rounded(at) })) };
}

function addMark(editor, pane, press) {
  if (pane.name === "plan") throw new Error("Mark this in the camera's picture.");
  const kind = editor.tool;
  const details = {
    figure: { frame: editor.frame ?? undefined },
    parallel: { group: openGroup(editor.draft) },
  };
  const mark = (at) => ({ kind, ends: [press.at, at].map(rounded), ...details[kind] });
  let edit;
  return {
    drag: ({ at }) =>
      editor.preview((edit = (draft) => [add(draft, "marks", mark(at))]), { isHalfDrawn: true }),
    drop: async () => {
      await editor.show(editor.settled, []); // If the mark is refused, no half-drawn one stays.
      await editor.preview(edit);
    },
    click: () => editor.say("Hold the button down, and drag from one end to the other.", true),
  };
}

/** The group of a parallel line that still lacks its partner, or else a new one. */
function openGroup({ marks }) {
  const size = (group) => marks.filter((mark) => mark.group === group).length;
  return [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"].find((group) => size(group) < 2) ?? "Z";
}

async function dragMark(editor, place, end) {
  await editor.select([place]);
  const { ends } = editor.at(place);
  return {
    drag: ({ at }) => editor.preview((draft) => update(draft, place, { ends: ends.with(end, rounded(at)) })),
  };
}
