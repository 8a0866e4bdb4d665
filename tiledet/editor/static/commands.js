// What buttons and keys do. Each command takes the editor.

import { call, same, toServer } from "./editor.js";
import { KEYS, KINDS, anchors, freeId, isSingle, moved, tableAt } from "./entries.js";
import { midpoint } from "./vectors.js";

const COPY_SHIFT = [0.5, -0.5]; // metres

export function update(draft, { key, index }, values) {
  Object.assign(draft[key][index], values);
}

/** Adds an entry, named `prefix` and a number, and returns its place. */
export function add(draft, key, values, prefix) {
  if (isSingle(key)) draft[key] = [{ ...draft[key][0], ...values }];
  else draft[key].push(Object.assign({ id: null }, values, { id: freeId(draft, prefix) }));
  return { key, index: draft[key].length - 1 };
}

export async function chooseTool(editor, tool) {
  Object.assign(editor, { tool, sketch: [], message: null });
  await editor.select(tool === "select" ? editor.selection : []);
}

export async function closeOutline(editor) {
  if (editor.sketch.length < 3) return;
  const { key, values } = KINDS[editor.tool];
  await editor.change((draft) => [add(draft, key, { polygon: editor.sketch, ...values }, editor.tool)]);
  await chooseTool(editor, "select");
}

export function remove(editor, places = editor.selection) {
  return editor.change((draft) => {
    for (const key of KEYS)
      draft[key] = draft[key].filter((_, index) => !places.some((p) => same(p, { key, index })));
    return [];
  });
}

export function copy(editor) {
  const originals = editor.selection.filter(({ key }) => !isSingle(key) && key !== "points");
  return editor.change((draft) =>
    originals.map(({ key, index }) => {
      const entry = draft[key][index];
      const values = { ...structuredClone(entry), ...moved(editor.full(key, entry), COPY_SHIFT) };
      return add(draft, key, values, (entry.id ?? "area").replace(/\d+$/, "") || "copy");
    }),
  );
}

/** Moves the selection in a draft as one body, turning it about its middle. */
export function moveSelection(editor, draft, shift, degrees = 0) {
  const points = editor.selection.flatMap((place) => anchors(editor.at(place, draft)));
  const extreme = (pick) => [0, 1].map((axis) => pick(...points.map((point) => point[axis])));
  const pivot = degrees ? midpoint(extreme(Math.min), extreme(Math.max)) : [0, 0];
  for (const place of editor.selection)
    update(draft, place, moved(editor.at(place, draft), shift, degrees, pivot));
}

export const nudge = (editor, shift, degrees) =>
  editor.change((draft) => moveSelection(editor, draft, shift, degrees));

export function selectSeats(editor) {
  const { tables, seats } = editor.draft;
  const places = seats.flatMap(({ position }, index) =>
    editor.isSelected({ key: "tables", index: tableAt(tables, position)?.index })
      ? [{ key: "seats", index }]
      : [],
  );
  return editor.select([...editor.selection, ...places.filter((place) => !editor.isSelected(place))]);
}

/** `lens` is {}, { lens } or { fov_deg, fisheye }. */
export async function fitCamera(editor, lens) {
  const draft = toServer(editor.draft);
  const { camera } = await call("fit", { draft, ...lens });
  await editor.change((next) => void Object.assign(next, { camera, person: [] }));
  editor.dispatchEvent(new Event("fit"));
  const known = draft.points.filter(({ floor }) => floor).length;
  const advice = known > 4 ? "" : " Four points can hide a mistake, which a fifth would show.";
  editor.say(`Fitted to ${known} points. Check the grid, and drag the test person about.${advice}`);
}

export function mountCamera(editor) {
  const guess = { position: [0, 0, 3], heading_deg: 90, tilt_deg: 30, fov_deg: 80 };
  return editor.change((draft) => void (draft.camera = editor.view.camera ?? guess));
}

/** Asks in `dialog` if the file and the page disagree. */
export async function save(editor, dialog, prefer) {
  try {
    await editor.save(prefer);
  } catch (error) {
    if (!error.conflict) throw new Error(`Not saved: ${error.message}`);
    dialog.querySelector("code").textContent = error.conflict;
    dialog.returnValue = "";
    dialog.onclose = () => dialog.returnValue && editor.run(() => save(editor, dialog, dialog.returnValue));
    dialog.showModal();
  }
}
