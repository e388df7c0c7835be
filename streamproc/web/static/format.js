// Numbers, times and links as the pages show them.

import { h } from "./dom.js";

const formatter = (options) => {
  const { format } = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? "–" : format(value).replace("-", "−"));
};

export const whole = formatter({ maximumFractionDigits: 0 });
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const decimal = formatter({ minimumFractionDigits: 1, maximumFractionDigits: 1 });
export const precise = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const signed = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2, signDisplay: "exceptZero" });
export const signedWhole = formatter({ maximumFractionDigits: 0, signDisplay: "exceptZero" });
export const percent = formatter({ style: "percent" });
export const finePercent = formatter({ style: "percent", minimumFractionDigits: 1 });

/** A chance is never shown as certain. */
export const chance = (value) => (value == null ? "–" : value < 0.005 ? "<1%" : value > 0.995 ? ">99%" : percent(value));
export const score = (value, signal) => (signal === "votes" ? signed(value) : decimal(value));
export const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const moment = (ms) => (ms ? new Date(ms).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" }) : "–");
export const clock = (ms) => new Date(ms).toLocaleTimeString([], { timeStyle: "medium" });

/** A long id loses its middle, since ids mostly differ at their ends. */
export function shortened(id) {
  const letters = [...id];
  return letters.length > 60 ? `${letters.slice(0, 30).join("")}…${letters.slice(-24).join("")}` : id;
}

/** The server's messages mark commands with backticks. */
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

/** A query string without its empty parameters. */
export function query(parameters = {}) {
  const text = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  return text && `?${text}`;
}

export const link = (page, parameters) => `#/${page}${query(parameters)}`;
