// The past, from the rows of /api/counts. Their times are on the site's clock, and are shown as written.

import { byId, html } from "./dom.js";

const WELL_OBSERVED = 0.9; // the share of a period, under which it is marked
const STAYS_SHOWN = 6;

const decimal = (value) => value.toLocaleString(undefined, { maximumFractionDigits: 1 });
const percent = (share) => (share && share < 0.01 ? "under 1%" : `${Math.round(100 * share)}%`);
const dayName = (time, parts) =>
  new Date(time.slice(0, 10)).toLocaleDateString(undefined, { timeZone: "UTC", ...parts });
const date = (time) => dayName(time, { day: "numeric", month: "short" });
const hour = (time) => Number(time.slice(11, 13));

function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${decimal(seconds / 3600)} h`;
}

function sized(element, name, value) {
  element.style.setProperty(`--${name}`, value);
  return element;
}

/** The share that was observed of the part of a row's period that has passed. */
function observedSoFar(row, now) {
  const [start, end] = [row.start, row.end].map(Date.parse);
  return Math.min((row.observed * (end - start)) / Math.max(Math.min(end, Date.parse(now)) - start, 1), 1);
}

function cell(row, now, when) {
  if (Date.parse(row.start) > Date.parse(now)) return html("div", { className: "future" });
  if (row.mean === null) return html("div", { className: "unknown", title: `${when}: not observed` });
  const seen = observedSoFar(row, now);
  const title = `${when}: ${decimal(row.mean)} people on average, ${row.peak} at most; observed ${percent(seen)}`;
  return sized(html("div", { className: seen < WELL_OBSERVED ? "partial" : "", title }), "seen", seen);
}

export function showBars(rows, step, now) {
  const isHourly = step === "1h";
  const most = Math.max(...rows.map((row) => row.peak), 1);
  const labelEvery = isHourly ? 3 : Math.ceil(rows.length / 7);
  const bar = (row, index) => {
    const column = cell(row, now, isHourly ? row.start.slice(11, 16) : date(row.start));
    if (row.mean !== null)
      column.append(
        ...["peak", "mean"].map((key) => sized(html("i", { className: key }), "size", row[key] / most)),
      );
    if (index % labelEvery === 0)
      column.append(html("span", {}, isHourly ? `${hour(row.start)}:00` : date(row.start)));
    return column;
  };
  byId("history-title").textContent = isHourly ? "People by hour" : "People by day";
  byId("bars").dataset.most = most;
  sized(byId("bars"), "count", rows.length).replaceChildren(...rows.map(bar));
}

export function showWeek(rows, now) {
  const most = Math.max(...rows.map((row) => row.mean), 0.1);
  const days = [...new Set(rows.map((row) => row.start.slice(0, 10)))];
  const at = (element, row, column) => sized(sized(element, "row", row + 1), "column", column + 2);
  const square = (row) => {
    const element = cell(row, now, `${date(row.start)} ${row.start.slice(11, 16)}`);
    return at(sized(element, "size", row.mean / most), days.indexOf(row.start.slice(0, 10)), hour(row.start));
  };
  byId("hours").replaceChildren(
    ...days.map((day, row) => at(html("b", {}, dayName(day, { weekday: "short" })), row, -1)),
    ...rows.map(square),
    ...[0, 6, 12, 18].map((column) => at(html("span", {}, `${column}:00`), days.length, column)),
  );
}

export function showTotals(rows, now) {
  const floor = rows.find((row) => row.kind === "floor");
  if (floor?.mean == null) return byId("totals").replaceChildren("Not observed.");
  const lines = rows.filter((row) => row.crossings !== null);
  const isOneLine = lines.every((row) => row.name === lines[0].name);
  const parts = [
    ["mean", `average ${decimal(floor.mean)}`],
    ["peak", `most ${floor.peak}`],
    ...lines.map((row) => ["", `${isOneLine ? "" : row.name} ${row.side} ${row.crossings.toLocaleString()}`]),
    ["", `observed ${percent(observedSoFar(floor, now))}`],
  ];
  byId("totals").replaceChildren(...parts.map(([className, text]) => html("span", { className }, text)));
}

export function showDwell(rows) {
  const visited = (kind) =>
    rows.filter((row) => row.kind === kind && row.visits).sort((a, b) => b.visits - a.visits);
  const seats = visited("seat");
  const sum = (value) => seats.reduce((total, row) => total + value(row), 0);
  const visits = sum((row) => row.visits);
  const allSeats = {
    name: "All seats",
    visits,
    mean_dwell: sum((row) => row.visits * row.mean_dwell) / visits,
  };
  const stays = [...(visits ? [allSeats] : []), ...visited("zone"), ...seats].slice(0, STAYS_SHOWN);
  const longest = Math.max(...stays.map((row) => row.mean_dwell), 1);
  const entry = (row) =>
    html(
      "p",
      {},
      html("span", {}, row.name, html("small", {}, ` × ${row.visits.toLocaleString()}`)),
      html("b", {}, duration(row.mean_dwell)),
      sized(html("i"), "size", row.mean_dwell / longest),
    );
  const isObserved = rows.some((row) => row.observed);
  const nothing = html("small", {}, isObserved ? "No stay in a seat or zone has ended." : "Not observed.");
  byId("dwell").replaceChildren(...(stays.length ? stays.map(entry) : [nothing]));
}

export function showNotices({ outages, alerts }, floor, state) {
  const outage = ({ subject, name, start, end, status, reason }) => {
    const what = { camera: `${name} ${status}`, broker: "MQTT offline", service: "Not running" }[subject];
    const length = end ? ` for ${duration((Date.parse(end) - Date.parse(start)) / 1000)}` : "";
    return [start, what + length, subject === "service" ? "" : reason];
  };
  const alert = (event) => {
    const place = event.zone ?? event.floor;
    if (event.event === "long stay")
      return [event.clock, `Long stay in ${place}`, `over ${duration(event.longest_stay)}`];
    return [event.clock, `${place} over capacity`, `${event.count} people, of ${event.capacity}`];
  };
  const notices = [
    ...outages
      .filter((each) => each.subject !== "camera" || state.cameras[each.name]?.floor === floor)
      .map(outage),
    ...alerts.filter((event) => event.floor === floor && event.exceeded !== false).map(alert),
  ].sort(([a], [b]) => Date.parse(b) - Date.parse(a));
  const item = ([time, what, why]) => {
    const when = time.slice(0, 10) === state.clock.slice(0, 10) ? time.slice(11, 16) : date(time);
    return html("li", {}, html("time", {}, when), what, html("small", {}, why));
  };
  byId("notices").replaceChildren(...(notices.length ? notices.map(item) : [html("small", {}, "None.")]));
}
