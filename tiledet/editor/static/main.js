// Puts the page together: the tool bar, the keys, and redrawing after every change.

import { chooseTool, closeOutline, copy, escape, nudge, remove, turn } from "./commands.js";
import { byId, html } from "./dom.js";
import { Editor } from "./editor.js";
import { KINDS } from "./entries.js";
import { keepForReload, open, pause, save, watchFile } from "./file.js";
import { listen } from "./gestures.js";
import { createPanels } from "./panels.js";
import { Picture } from "./picture.js";
import { Plan } from "./plan.js";

const OUTLINE = "Click its corners in order, then the first again or Enter.";
const RECTANGLE = "Click to place it, or drag from corner to corner.";
const TOOLS = {
  select: [
    "Select",
    "Drag things and their handles. Shift-click selects more. Drag the backdrop to pan, scroll to zoom.",
  ],
  floor: ["Floor", `The floor is where people can be. ${OUTLINE}`],
  table: ["Table", `${RECTANGLE} In the picture, aim at the table's top.`],
  seat: ["Seat", "Click each seat, which faces its table, or drag the way that it faces. Esc ends."],
  bench: ["Bench", `${RECTANGLE} It faces the nearest table.`],
  box: ["Box", `${RECTANGLE} In the picture, aim at its foot.`],
  cylinder: ["Cylinder", "Click the middle of its foot, and drag to its rim."],
  wall: ["Wall", "Drag along its foot, from end to end."],
  zone: ["Zone", `A zone counts the people in it. ${OUTLINE}`],
  area: ["Area", `An area says whether people stand, sit or never go there. ${OUTLINE}`],
  line: [
    "Counting line",
    "Drag from end to end, then name its sides. A crossing counts for the side that it ends on.",
  ],
  person: ["Test person", "Click where the person stands, to compare with doors and furniture."],
  camera: [
    "Calibrate",
    "Drag the test person to check the scale, or drag a point or a mark's end to correct it.",
  ],
  figure: [
    "Head and feet",
    "Drag from the top of a standing person's head to the floor between their feet. Mark several, near and far.",
  ],
  upright: [
    "Upright edge",
    "Drag along a long vertical edge, such as a door frame. Those near the picture's sides tell most.",
  ],
  parallel: [
    "Parallel lines",
    "Drag along a level line, such as a floorboard or a table's edge, then along a parallel one far from it.",
  ],
  length: ["Known length", "Drag between two spots of floor, then type how far apart they are."],
  point: [
    "Floor point",
    "Click a spot of floor in the picture, then type its X and Y or click it on the plan.",
  ],
};

const editor = new Editor();
const panes = [new Picture(editor), new Plan(editor)];
let panels = [];

const COMMANDS = {
  undo: () => editor.undo(),
  redo: () => editor.redo(),
  save: () => save(editor),
};

function commandFor({ key, shiftKey, ctrlKey, metaKey }) {
  const step = shiftKey ? 0.1 : 0.01;
  const plain = {
    escape: () => escape(editor),
    enter: editor.sketch.length ? () => closeOutline(editor) : undefined,
    delete: () => remove(editor),
    backspace: () => remove(editor),
    r: () => turn(editor, shiftKey ? -15 : 15),
    arrowleft: () => nudge(editor, [-step, 0]),
    arrowright: () => nudge(editor, [step, 0]),
    arrowup: () => nudge(editor, [0, step]),
    arrowdown: () => nudge(editor, [0, -step]),
  };
  const held = {
    z: shiftKey ? COMMANDS.redo : COMMANDS.undo,
    y: COMMANDS.redo,
    s: COMMANDS.save,
    d: () => copy(editor),
  };
  return (ctrlKey || metaKey ? held : plain)[key.toLowerCase()];
}

function onKey(event) {
  const command = commandFor(event);
  const isTyping =
    event.target.matches("input, select") && command !== COMMANDS.save && event.key !== "Escape";
  if (!command || isTyping || byId("conflict").open) return;
  event.preventDefault();
  document.activeElement.blur();
  // In a field, Esc drops only what was typed.
  if (!(event.key === "Escape" && event.target.matches("input") && !editor.refusals.size))
    editor.run(command);
}

function draw() {
  byId("message").textContent = editor.message?.text ?? TOOLS[editor.tool][1];
  byId("message").className = editor.message?.isError ? "error" : "";
  if (!editor.view) return;
  document.body.dataset.tool = editor.tool;
  document.title = `${editor.isChanged ? "• " : ""}tiledet: ${editor.file.name}`;
  byId("name").textContent = editor.file.name;
  byId("state").textContent = editor.isChanged ? "Unsaved changes" : "";
  byId("undo").disabled = !editor.past.length && !editor.sketch.length;
  byId("redo").disabled = !editor.future.length;
  for (const button of byId("tools").querySelectorAll("button"))
    button.ariaPressed = button.id === `tool-${editor.tool}`;
  for (const part of [...panes, ...panels]) part.draw();
  if (!editor.isDragging) keepForReload(editor);
}

async function start() {
  editor.say(null);
  await open(editor);
  if (editor.tool === "figure") editor.frame = editor.file.frames[0];
  panels = createPanels(editor);
  for (const [tool, [label, title]] of Object.entries(TOOLS)) {
    const button = html("button", { id: `tool-${tool}`, title }, label);
    if (KINDS[tool]) button.className = KINDS[tool].key;
    button.onclick = () => editor.run(() => chooseTool(editor, tool));
    byId(tool === "camera" || KINDS[tool]?.calibrates ? "camera-tools" : "room-tools").append(button);
  }
  for (const [id, command] of Object.entries(COMMANDS)) byId(id).onclick = () => editor.run(command);
  for (const pane of panes) {
    listen(editor, pane);
    pane.frame();
    byId(`frame-${pane.name}`).onclick = () => pane.frame();
  }
  addEventListener("keydown", onKey);
  addEventListener("beforeunload", (event) => editor.isChanged && event.preventDefault());
  watchFile(editor);
}

editor.addEventListener("change", draw);
editor.addEventListener("camera", () => panes[1].frame());
// A file that has a mistake is opened as soon as it is mended.
await editor.run(start);
while (!editor.view) {
  await pause();
  await editor.run(start);
}
