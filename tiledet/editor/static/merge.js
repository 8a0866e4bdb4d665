// Joins the edits made to the file with those made on the page. Both grew from the draft `base`.

import { same, withoutUid } from "./drafts.js";
import { KEYS, anchors, freeId, prefixOf } from "./entries.js";

const LISTS = KEYS.filter((key) => key !== "person");
/** Lists whose entries may not share a name. */
const NAMED_TOGETHER = [["tables", "seats", "benches", "obstacles"], ["zones"], ["lines"]];

const placeOf = (entry) => entry.pixel ?? entry.ends ?? anchors(entry);
const isEqual = (a, b) => same(withoutUid(a), withoutUid(b));
const isAtSamePlace = (a, b) => same(placeOf(a), placeOf(b));
const hasSameName = (a, b) => a.id === b.id;

/** Gives each of the file's entries the uid of the entry that it was before. The surest signs come first. */
export function identify(file, base, page) {
  const signs = [
    [page, isEqual], // The page's own save, perhaps, whose answer was lost.
    [base, isEqual],
    [base, (a, b) => hasSameName(a, b) && isAtSamePlace(a, b)],
    [base, isAtSamePlace],
    [base, hasSameName],
  ];
  for (const key of LISTS) {
    const [unknown, taken] = [new Set(file[key]), new Set()];
    for (const [draft, isMatch] of signs) {
      for (const entry of unknown) {
        const match = draft[key].find((each) => !taken.has(each.uid) && isMatch(each, entry));
        if (!match) continue;
        entry.uid = match.uid;
        taken.add(match.uid);
        unknown.delete(entry);
      }
    }
  }
  return file;
}

/**
 * The merged `draft`, and `notes` for the user. Where both sides changed one value differently,
 * `choose({ key, entry, field, page, file })` says "page" or "file".
 */
export function merge(base, page, file, choose) {
  const pick = (place, before, ours, theirs) => {
    if (same(ours, before) || same(ours, theirs)) return theirs;
    if (same(theirs, before)) return ours;
    return choose({ ...place, page: ours, file: theirs }) === "page" ? ours : theirs;
  };

  function mergeEntry(key, uid) {
    const [before, ours, theirs] = [base, page, file].map((side) =>
      side[key].find((each) => each.uid === uid),
    );
    const entry = before ?? ours ?? theirs;
    if (!before || !ours || !theirs) return pick({ key, entry }, before, ours, theirs);
    const values = Object.keys({ ...theirs, ...ours }).map((field) => [
      field,
      pick({ key, entry, field }, before[field], ours[field], theirs[field]),
    ]);
    return Object.fromEntries(values);
  }

  const draft = { person: page.person };
  for (const key of Object.keys({ ...file, ...page }).filter((key) => key !== "person")) {
    const uids = LISTS.includes(key) && new Set([...file[key], ...page[key]].map(({ uid }) => uid));
    draft[key] = uids
      ? [...uids].map((uid) => mergeEntry(key, uid)).filter(Boolean)
      : pick({ key }, base[key], page[key], file[key]);
  }
  const merged = structuredClone(draft);
  return { draft: merged, notes: renameTwins(merged, file) };
}

/** Where both sides gave one name to different entries, the file's keeps it. */
function renameTwins(draft, file) {
  return NAMED_TOGETHER.flatMap((keys) => {
    const [entries, written] = [draft, file].map((side) => keys.flatMap((key) => side[key]));
    const isWritten = (entry) => written.some(({ uid, id }) => uid === entry.uid && id === entry.id);
    const names = new Set(entries.filter(isWritten).map(({ id }) => id));
    return entries
      .filter((entry) => names.has(entry.id) && !isWritten(entry))
      .map((entry) => {
        const name = entry.id;
        entry.id = freeId(draft, prefixOf(name));
        return `The file has a ${name} too, so this page's is now ${entry.id}.`;
      });
  });
}
