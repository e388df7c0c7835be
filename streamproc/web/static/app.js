// Chooses the page from the address, and keeps its data fresh.
//
// A page names what it needs: `slow` data is fetched on a timer, and `fast` data also whenever the stream that it
// `follows` has news. `render` turns the data into elements.

import { h, patch } from "./dom.js";
import { link, prose, query } from "./format.js";
import { item } from "./item.js";
import { live } from "./live.js";
import { pipeline } from "./pipeline.js";
import { results } from "./results.js";
import { voters } from "./voters.js";

const TABS = { "": live, results, voters, pipeline };
const PAGES = new Map(Object.entries({ ...TABS, item }));
const POLL_MS = 3000;
const GAP_MS = 400;
const element = (id) => document.getElementById(id);

const shared = { health: undefined, paused: false };
let visit;

/** One stay on one page. Ending it drops its stream, its timer and the answers still on their way. */
class Visit {
  #data = {};
  #problems = {};
  #ended = new AbortController();
  #busy = new Map();

  constructor() {
    const [, path, parameters] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
    this.path = PAGES.has(path) ? path : "";
    this.page = PAGES.get(this.path);
    this.place = Object.fromEntries([...new URLSearchParams(parameters)].filter(([, value]) => value));
    this.place.signal = this.place.signal === "likes" ? "likes" : "votes";
    document.title = `${this.place.id ?? this.page.title} · streamproc`;
  }

  start() {
    this.stop();
    this.#ended = new AbortController();
    this.#busy = new Map();
    this.#poll();
    this.#draw();
    if (shared.paused || document.hidden) return;
    this.timer = setInterval(() => this.#poll(), POLL_MS);
    this.#follow();
  }

  stop() {
    this.#ended.abort();
    this.stream?.close();
    this.stream = undefined;
    clearInterval(this.timer);
  }

  pause() {
    this.stop();
    this.#draw();
  }

  #follow() {
    if (!this.page.follows) return;
    this.stream = new EventSource(`v1/stream${query(this.page.follows(this.place))}`);
    for (const kind of ["open", "ranking", "prediction", "outcome", "withdrawal"]) {
      this.stream.addEventListener(kind, () => this.#load(this.page.fast(this.place)));
    }
  }

  #poll() {
    // A browser reconnects after a lost connection, but not after an error status.
    if (this.stream?.readyState === EventSource.CLOSED) this.#follow();
    this.#load({ health: ["status"], ...this.page.fast?.(this.place), ...this.page.slow?.(this.place) });
  }

  /** Fetch each source, never twice at once. News that comes meanwhile is fetched straight after. */
  #load(sources) {
    const [busy, { signal }] = [this.#busy, this.#ended];
    Object.entries(sources).forEach(async ([name, [route, parameters]]) => {
      if (busy.has(name)) return busy.set(name, true);
      do {
        busy.set(name, false);
        const [value, problem] = await ask(`v1/${route}${query(parameters)}`, signal);
        if (signal.aborted) return;
        this.#problems[name] = problem;
        if (!problem) (name === "health" ? shared : this.#data)[name] = value;
        this.#draw();
        await new Promise((resume) => setTimeout(resume, GAP_MS));
      } while (busy.get(name));
      busy.delete(name);
    });
  }

  #draw() {
    const { health, paused } = shared;
    const problem = Object.values(this.#problems).find(Boolean) ?? health?.warning;
    const state = paused ? "Paused" : problem ? "Stale" : health ? "Live" : "Connecting";
    Object.assign(element("state"), { textContent: state, className: `state ${state.toLowerCase()}` });
    patch(element("warning"), [problem && h("p.warning", h("strong", "This page may be out of date."), " ", prose(problem))]);
    patch(element("tabs"), Object.entries(TABS).map(([path, { title }]) =>
      h("a", { href: link(path, { signal: this.place.signal === "likes" && "likes" }), "aria-current": path === this.path && "page" }, title)));
    const focused = document.activeElement;
    patch(element("page"), this.page.render({ ...this.#data, health }, this.place));
    if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
  }
}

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
  before?.stop();
  visit = new Visit();
  if (before && before.path !== visit.path) {
    element("page").replaceChildren();
    element("page").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  visit.start();
}

addEventListener("hashchange", navigate);
// A browser allows one site six connections, so a tab that nobody sees gives up its stream.
document.addEventListener("visibilitychange", () => shared.paused || (document.hidden ? visit.stop() : visit.start()));
element("page").addEventListener("change", ({ target }) => {
  location.hash = link("", { signal: visit.place.signal, [target.name]: target.value });
});
element("skip").addEventListener("click", () => element("page").focus());
element("pause").addEventListener("click", ({ target }) => {
  shared.paused = !shared.paused;
  target.textContent = shared.paused ? "Resume" : "Pause";
  shared.paused ? visit.pause() : visit.start();
});
element("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = dataset.theme = dark ? "light" : "dark";
});

navigate();
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
