// The dialog that asks about each value that both the page and the file have changed.

import { byId, capitalised, html } from "./dom.js";
import { withoutUid } from "./drafts.js";
import { kindOf } from "./entries.js";

/** A choice holds for just these two values, so that a further edit of the file is asked about again. */
export const nameOf = ({ key, entry, field, page, file }) =>
  JSON.stringify([key, entry?.uid, field, page, file], (name, value) => (name === "uid" ? undefined : value));

/** `then` gets a Map from each conflict's name to "page" or "file", unless the user puts it off. */
export function askAbout(editor, conflicts, then) {
  const dialog = byId("conflict");
  const rows = conflicts.map((conflict, number) => {
    const cells = ["page", "file"].map((side) => {
      const radio = html("input", { type: "radio", name: `choice${number}`, value: side, required: true });
      return html("td", {}, html("label", {}, radio, shown(conflict[side], conflict)));
    });
    return html("tr", {}, html("th", {}, title(editor, conflict)), ...cells);
  });
  dialog.querySelector("tbody").replaceChildren(...rows);
  dialog.querySelector("form").onsubmit = ({ target, submitter }) => {
    const answers = new FormData(target);
    if (submitter.value) then(new Map(conflicts.map((each, n) => [nameOf(each), answers.get(`choice${n}`)])));
  };
  dialog.showModal();
}

function title(editor, { key, entry, field }) {
  if (!entry) return capitalised(key);
  const kind = kindOf(key, entry);
  const name = capitalised([kind, entry.id].filter(Boolean).join(" "));
  return field ? `${name}: ${(editor.fields(kind)[field]?.title ?? field).toLowerCase()}` : name;
}

function shown(value, { key, entry, field }) {
  if (value === undefined || value === null) return entry && !field ? "deleted" : "not set";
  if (typeof value === "string") return value;
  if (key === "camera" && value.matrix) return "a calibration";
  const text = JSON.stringify(value.uid ? withoutUid(value) : value).replace(/["{}]/g, "");
  return text.replace(/[,:]/g, "$& ").replace(/(?<=.{160}).+/, "…");
}
