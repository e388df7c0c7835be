// Chooses the page from the address, and keeps its data fresh.
//
// A page names what it needs: `slow` data is fetched on a timer, and `fast` data also whenever the stream that it
// `follows` has news. `render` turns the data into elements.

import { h, holdRowsUnderPointer, patch } from "./dom.js";
import { link, prose, query } from "./format.js";
import { item } from "./item.js";
import { live } from "./live.js";
import { pipeline } from "./pipeline.js";
import { results } from "./results.js";
import { search } from "./search.js";
import { voters } from "./voters.js";

const TABS = { "": live, results, voters, pipeline };
const PAGES = new Map(Object.entries({ ...TABS, item, search }));
const POLL_MS = 3000;
const GAP_MS = 400;
const element = (id) => document.getElementById(id);

// `list` holds the latest choices of signal, venue and category, to which every link to the list goes back.
const shared = { health: undefined, paused: false, list: JSON.parse(sessionStorage.list ?? "{}") };
const scrolls = new Map();
let visit;

/** One stay on one page. Ending it drops its stream, its timers and the answers still on their way. */
class Visit {
  #data = {};
  #problems = {};
  #ended = new AbortController();
  #busy = new Map();
  #timers = [];
  #scroll;

  constructor(before) {
    const [, path, parameters] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
    this.path = PAGES.has(path) ? path : "";
    this.page = PAGES.get(this.path);
    this.place = Object.fromEntries([...new URLSearchParams(parameters)].filter(([, value]) => value));
    if (!["votes", "likes"].includes(this.place.signal)) delete this.place.signal;
    this.followsSite = !this.place.signal;
    this.place.signal ??= firstSignal();
    const { signal, venue, category, id, q } = this.place;
    this.address = link(this.path, { signal, venue, category, id, q });
    shared.list = { ...(this.page === live ? { venue, category } : shared.list), signal };
    sessionStorage.list = JSON.stringify(shared.list);
    this.#scroll = scrolls.get(this.address) ?? (before?.page === this.page ? scrollY : 0);
    document.title = `${id ?? this.page.title} · streamproc`;
    element("words").value = q ?? "";
  }

  start() {
    this.stop();
    this.#ended = new AbortController();
    this.#busy = new Map();
    this.#poll();
    this.draw();
    if (shared.paused || document.hidden) return;
    this.#timers = [setInterval(() => this.#poll(), POLL_MS)];
    if (this.page.everyMs) this.#timers.push(setInterval(() => this.#load(this.page.fast(this.place)), this.page.everyMs));
    this.#follow();
  }

  stop() {
    this.#ended.abort();
    this.stream?.close();
    this.stream = undefined;
    this.#timers.forEach(clearInterval);
  }

  leave() {
    this.stop();
    scrolls.set(this.address, this.#scroll ?? scrollY);
  }

  #follow() {
    if (!this.page.follows) return;
    this.stream = new EventSource(`v1/stream${query(this.page.follows(this.place))}`);
    for (const kind of ["open", "ranking"]) {
      this.stream.addEventListener(kind, () => this.#load(this.page.fast(this.place)));
    }
  }

  #poll() {
    // A browser reconnects after a lost connection, but not after an error status.
    if (this.stream?.readyState === EventSource.CLOSED) this.#follow();
    this.#load({ health: ["status"], ...this.#sources() });
  }

  #sources() {
    return { ...this.page.fast?.(this.place), ...this.page.slow?.(this.place) };
  }

  /** Fetch each source, never twice at once. News that comes meanwhile is fetched straight after. */
  #load(sources = {}) {
    const [busy, { signal }] = [this.#busy, this.#ended];
    Object.entries(sources).forEach(async ([name, [route, parameters]]) => {
      if (busy.has(name)) return busy.set(name, true);
      do {
        busy.set(name, false);
        const [value, problem] = await ask(`v1/${route}${query(parameters)}`, signal);
        if (signal.aborted) return;
        this.#problems[name] = problem;
        if (!problem) (name === "health" ? shared : this.#data)[name] = value;
        if (this.followsSite && this.place.signal !== firstSignal()) return navigate();
        this.draw();
        await new Promise((resume) => setTimeout(resume, GAP_MS));
      } while (busy.get(name));
      busy.delete(name);
    });
  }

  draw() {
    const { health, paused, list } = shared;
    const problem = Object.values(this.#problems).find(Boolean) ?? health?.warning;
    const state = paused ? "Paused" : problem ? "Stale" : health ? "Live" : "Connecting";
    Object.assign(element("state"), { textContent: state, className: `state ${state.toLowerCase()}` });
    patch(element("warning"), [problem && h("p.warning", h("strong", "This page may be out of date."), " ", prose(problem))]);
    patch(element("tabs"), Object.entries(TABS).map(([path, { title }]) =>
      h("a", { href: link(path, path ? { signal: list.signal } : list), "aria-current": path === this.path && "page" }, title)));
    // A page that shrank while it waited would lose the scroll position, so the one before stays until the data is in.
    const answered = ["health", ...Object.keys(this.#sources())].every((name) => name in this.#problems);
    if (!answered && element("page").hasChildNodes()) return;
    const focused = document.activeElement;
    patch(element("page"), this.page.render({ ...this.#data, health, list }, this.place));
    if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
    if (answered && this.#scroll !== undefined) {
      scrollTo(0, this.#scroll);
      this.#scroll = undefined;
    }
  }
}

const firstSignal = () => shared.health?.signals[0] ?? "votes";

/** A route's answer, which is null for a 404, or else the problem. */
async function ask(address, signal) {
  try {
    const response = await fetch(new URL(address, location.origin + location.pathname), {
      signal: AbortSignal.any([signal, AbortSignal.timeout(15_000)]),
    });
    if (response.status === 404) return [null];
    const body = await response.json();
    return response.ok ? [body] : [undefined, body.error];
  } catch {
    return [undefined, "The server does not answer. Trying again…"];
  }
}

function navigate() {
  const before = visit;
  before?.leave();
  visit = new Visit(before);
  if (before && before.page !== visit.page) {
    element("page").replaceChildren();
    element("page").focus({ preventScroll: true });
  }
  visit.start();
}

history.scrollRestoration = "manual";
addEventListener("hashchange", navigate);
// A browser allows one site six connections, so a tab that nobody sees gives up its stream.
document.addEventListener("visibilitychange", () => shared.paused || (document.hidden ? visit.stop() : visit.start()));
holdRowsUnderPointer(() => visit.draw());
element("page").addEventListener("change", ({ target }) => {
  location.hash = link("", { ...shared.list, [target.name]: target.value });
});
element("search").addEventListener("submit", (event) => {
  event.preventDefault();
  location.hash = link("search", { signal: visit.place.signal, q: element("words").value.trim() });
});
element("skip").addEventListener("click", () => element("page").focus());
element("pause").addEventListener("click", ({ target }) => {
  shared.paused = !shared.paused;
  target.textContent = shared.paused ? "Resume" : "Pause";
  shared.paused ? visit.stop() : visit.start();
  visit.draw();
});
element("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = dataset.theme = dark ? "light" : "dark";
});

navigate();
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
