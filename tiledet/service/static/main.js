// The page: asks for the present several times a second, and for the past twice a minute.

import { showBars, showDwell, showNotices, showTotals, showWeek } from "./charts.js";
import { byId, html } from "./dom.js";
import { drawMap } from "./map.js";
import { showCameras, showFigures, showHealth, unknownState } from "./present.js";

const STATE_EVERY = 250; // ms
const PICTURE_EVERY = 400;
const HISTORY_EVERY = 30_000;
const PATIENCE = 5000; // without an answer, after which nothing is known
const RANGES = {
  Today: { days: 1, step: "1h" },
  Week: { days: 7, step: "1d" },
  Month: { days: 30, step: "1d" },
  Year: { days: 365, step: "1d" },
};

let plan, state, floor, updateMap;
let range = "Today";
let historyAsked = 0;

// Without the user and password that the page's own address may hold, which fetch refuses.
const address = (path, query = []) =>
  `${new URL(path, location.origin + location.pathname)}?${new URLSearchParams(query)}`;

async function ask(path, query, patience = PATIENCE) {
  const answer = await fetch(address(path, query), { signal: AbortSignal.timeout(patience) });
  if (!answer.ok) throw new Error(`${path}: ${answer.status}`);
  return answer.json();
}

async function repeat(job, pause) {
  for (;;) {
    if (!document.hidden) await job().catch(reportError); // A wall screen has nobody to reload it.
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

function showTabs(id, names, chosen, choose) {
  const tab = (name) =>
    html("button", { ariaPressed: `${name === chosen}`, onclick: () => choose(name) }, name);
  byId(id).replaceChildren(...(names.length > 1 ? names.map(tab) : []));
}

function showFloor() {
  const names = Object.keys(plan.floors);
  const asked = new URLSearchParams(location.hash.slice(1)).get("floor");
  floor = names.includes(asked) ? asked : names[0];
  document.title = byId("name").textContent = plan.name;
  showTabs("floors", names, floor, (name) => (location.hash = new URLSearchParams({ floor: name })));
  updateMap = drawMap(byId("map"), plan.floors[floor]);
  showCameras(Object.keys(state.cameras).filter((name) => state.cameras[name].floor === floor));
  const views = Object.keys(plan.floors[floor].cameras);
  byId("heat-camera").replaceChildren(...views.map((name) => new Option(name, name)));
  byId("heat-camera").hidden = views.length < 2;
  showHistory();
}

async function showPresent() {
  let shown;
  try {
    shown = await ask("api/state");
    const isNew = shown.revision !== state?.revision;
    const isNewDay = shown.clock.slice(0, 10) !== state?.clock.slice(0, 10);
    if (isNew) plan = await ask("api/plan");
    const hasNews = isNewDay || JSON.stringify(shown.cameras) !== JSON.stringify(state.cameras);
    state = shown;
    if (isNew) showFloor();
    else if (hasNews) setTimeout(showHistory, 1500); // once the store has it
  } catch {
    if (!state) return;
    shown = unknownState(state);
  }
  updateMap(shown.floors[floor]);
  showFigures(shown.floors[floor], plan.floors[floor]);
  showHealth(shown);
}

async function showPictures() {
  const load = async (image) => {
    const next = html("img", { className: "live", alt: image.alt });
    next.src = address("api/camera.jpg", { camera: image.alt, at: Date.now() });
    await next.decode();
    image.replaceWith(next);
  };
  const loads = [...document.querySelectorAll("figure.seeing img.live")].map(load);
  await Promise.race([Promise.allSettled(loads), new Promise((resolve) => setTimeout(resolve, PATIENCE))]);
}

// Days are the site's, whatever the viewer's own time zone.
function daysUpToToday(count) {
  const day = (ahead) =>
    new Date(Date.parse(state.clock.slice(0, 10)) + ahead * 864e5).toISOString().slice(0, 10);
  return { from: day(1 - count), to: day(1) };
}

async function showHistory() {
  if (!state) return;
  const turn = ++historyAsked;
  const { days, step } = RANGES[range];
  const period = daysUpToToday(days);
  const counts = (kinds, query) =>
    ask(
      "api/counts",
      [...kinds.map((kind) => ["kind", kind]), ...Object.entries({ floor, ...query })],
      HISTORY_EVERY,
    );
  showTabs("ranges", Object.keys(RANGES), range, (name) => {
    range = name;
    showHistory();
  });
  byId("download").href = address("api/counts.csv", { floor, ...period, step: days > 7 ? "1d" : "1h" });
  const answers = await Promise.all([
    counts(["floor"], { ...period, step }),
    counts(["floor"], { ...daysUpToToday(7), step: "1h" }),
    counts(["floor", "zone", "seat", "line"], { ...period, step: "all" }),
    ask("api/notices", period),
  ]).catch(() => null); // The present says that the service is out of reach.
  if (!answers || turn !== historyAsked) return;
  const [bars, week, whole, notices] = answers;
  const camera = byId("heat-camera").value;
  byId("heat").hidden = !camera || !whole.rows.some((row) => row.observed);
  if (!byId("heat").hidden) byId("heat").src = address("api/heat.jpg", { camera, ...period, at: Date.now() });
  showBars(bars.rows, step, state.clock);
  showWeek(week.rows, state.clock);
  showTotals(whole.rows, state.clock);
  showDwell(whole.rows);
  showNotices(notices, floor, state);
}

addEventListener("hashchange", () => plan && showFloor());
byId("heat-camera").onchange = showHistory;
repeat(showPresent, STATE_EVERY);
repeat(showPictures, PICTURE_EVERY);
repeat(showHistory, HISTORY_EVERY);
