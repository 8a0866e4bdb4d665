// Keeps the page in step with the file. `editor.saved` is always the file at `editor.file.version`, and the
// draft holds every edit of that version. The server refuses a save over any other, so none is overwritten.

import { call, fileIdentity, notSaved } from "./api.js";
import { askAbout, nameOf } from "./conflicts.js";
import { byId } from "./dom.js";
import { fromServer, placesOf, toServer } from "./drafts.js";
import { identify, merge } from "./merge.js";

const POLL = 1000; // milliseconds

export const pause = () => new Promise((resolve) => setTimeout(resolve, POLL));

/** Opens the scene, with the unsaved work that this tab had on it before a reload. */
export async function open(editor) {
  const { file } = await call("open");
  const kept = JSON.parse(sessionStorage.getItem(fileIdentity));
  if (!kept) {
    const saved = fromServer(file.draft);
    editor.file = file;
    await editor.show(saved, [], { saved, settled: saved });
    if (!saved.camera) editor.tool = file.frames.length ? "figure" : "point";
    return;
  }
  const { saved, draft, version, sketch, tool } = kept;
  editor.file = { ...file, version };
  await editor.show(draft, [], { saved, settled: draft, past: [saved], sketch, tool });
  editor.say("Your unsaved changes are back. Undo drops them.");
}

export function keepForReload(editor) {
  const { saved, settled: draft, file, sketch, tool } = editor;
  if (!editor.isChanged) return sessionStorage.removeItem(fileIdentity);
  sessionStorage.setItem(fileIdentity, JSON.stringify({ saved, draft, version: file.version, sketch, tool }));
}

/** Takes in every change of the file, for as long as the page is open. */
export async function watchFile(editor) {
  for (;;) {
    await pause();
    const { file, trouble } = await call("open", { version: editor.disputed ?? editor.file.version }).catch(
      (error) => ({ trouble: error.message }),
    );
    if (!file && trouble === editor.trouble) continue;
    await editor.run(() => {
      editor.trouble = trouble;
      return file && !editor.isDragging && follow(editor);
    });
  }
}

/** Merges the file into the draft. Returns false if it asked the user instead, and then runs `next` after. */
async function follow(editor, next, choices = new Map()) {
  const { file } = await call("open", { version: editor.file.version });
  editor.disputed = undefined;
  byId("conflict").close();
  if (!file) return true;
  const base = editor.saved;
  const saved = identify(fromServer(file.draft), base, editor.draft);
  const conflicts = [];
  const { draft, notes } = merge(base, editor.draft, saved, (conflict) => {
    // How the camera is fitted goes with the camera, which is asked about.
    if (["fit", "start", "distance_error"].includes(conflict.key)) return "file";
    conflicts.push(conflict);
    return choices.get(nameOf(conflict));
  });
  if (conflicts.some((conflict) => !choices.has(nameOf(conflict)))) {
    editor.disputed = file.version;
    askAbout(editor, conflicts, (chosen) =>
      editor.run(async () => (await follow(editor, next, chosen)) && next?.()),
    );
    return false;
  }
  // Undo goes on taking back the page's own steps, and none of the file's.
  const rebased = (steps) => steps.map((step) => merge(base, step, saved, () => "file").draft);
  await adopt(editor, draft, { file, saved, past: rebased(editor.past), future: rebased(editor.future) });
  editor.notes.push(...notes);
  editor.say(["The file changed, and this page has followed it.", ...notes].join(" "));
  return true;
}

function adopt(editor, draft, state) {
  const selected = editor.selection.map((place) => editor.at(place));
  return editor.show(draft, placesOf(selected, draft), { ...state, settled: draft });
}

export async function save(editor) {
  let answer;
  try {
    const [refusal] = editor.refusals.values();
    if (refusal) throw new Error(`${refusal.reason} Correct it, or press Esc to keep the old value.`);
    if (editor.sketch.length)
      throw new Error("An outline is open. Close it with Enter, or drop it with Esc.");
    if (!(await follow(editor, () => save(editor)))) throw new Error("The page and the file disagree.");
    answer = await call("save", { version: editor.file.version, draft: toServer(editor.draft) });
  } catch (error) {
    throw notSaved(error);
  }
  // The file is written whatever becomes of these requests. If they fail, `watchFile` catches up.
  await (answer.only_marks ? follow(editor) : reopen(editor)).catch(() => {});
  if (answer.only_marks)
    editor.say("Only the points and marks are saved, as the scene has no camera yet.", true);
  else {
    const verdict = answer.warning ? `Saved, but ${answer.warning}.` : "Saved.";
    editor.say([verdict, ...editor.notes.splice(0)].join(" "), Boolean(answer.warning));
  }
}

/** After a save the file holds all that the draft does, in its own form. */
async function reopen(editor) {
  const { file } = await call("open");
  const saved = identify(fromServer(file.draft), editor.draft, editor.draft);
  await adopt(editor, { ...saved, person: editor.draft.person }, { file, saved });
}
