// console, timers, and the globals that are loaded on first touch.

const CONSOLE_CUT = `[The console's output was cut at the limit of ${MAX_CONSOLE} characters.]`;
let consoleUsed = 0, consoleFull = false;

function inspect(value) {
  if (typeof value === "string") return value;
  return typeof value !== "object" || value instanceof Error ? String(value) : fit(value, 2 * MAX_CONSOLE).text;
}

function logger(prefix) {
  return (...values) => {
    if (consoleFull) return;
    let line = values.length ? values.shift() : "";
    if (typeof line === "string") line = line.replace(/%[sdifoOj]/g, (mark) => (values.length ? inspect(values.shift()) : mark));
    line = prefix + [line, ...values].map(inspect).join(" ");
    const room = MAX_CONSOLE - CONSOLE_CUT.length - 2 - consoleUsed;
    if ((consoleFull = line.length >= room)) line = `${line.slice(0, room)}\n${CONSOLE_CUT}`;
    consoleUsed += line.length + 1;
    native("console", line);
  };
}

const log = logger(""), error = logger("[error] "), ignore = () => {};
define(globalThis, "console", {
  log, info: log, debug: log, dir: log, table: log, trace: log, group: log, warn: logger("[warn] "), error,
  assert: (holds, ...values) => { if (!holds) error("Assertion failed", ...values); },
  groupEnd: ignore, time: ignore, timeEnd: ignore, count: ignore,
});

const now = Date.now, timers = new Map();
let timersMade = 0;

const timerSetter = (repeats) => (callback, delay, ...values) => {
  delay = Math.min(Math.max(Math.ceil(delay) || 0, 0), 1e9);
  timers.set(++timersMade, { id: timersMade, callback, values, delay, repeats, due: now() + delay });
  return timersMade;
};
const clearTimer = (id) => void timers.delete(id);

function earliestTimer() {
  let earliest;
  for (const timer of timers.values()) if (!earliest || timer.due < earliest.due) earliest = timer;
  return earliest;
}

function fireTimer() {
  const timer = earliestTimer();
  if (timer.repeats) timer.due = now() + Math.max(timer.delay, 1);
  else timers.delete(timer.id);
  try {
    timer.callback.apply(undefined, timer.values);
  } catch (thrown) {
    threw(thrown);
  }
}

define(globalThis, "setTimeout", timerSetter(false));
define(globalThis, "setInterval", timerSetter(true));
define(globalThis, "clearTimeout", clearTimer);
define(globalThis, "clearInterval", clearTimer);
define(globalThis, "queueMicrotask", (callback) => void Promise.resolve().then(callback).catch(threw));
define(globalThis, "performance", { now });
define(globalThis, "fetch", () => { throw new Error("A script has no network. Make calls through codemode."); });

// The engine's own goes by code point, which puts "Zoe" before "adam".
define(String.prototype, "localeCompare", function (other, _, options) {
  return native("compare", String(this), String(other), options?.numeric ? 1 : 0, options?.sensitivity);
});

// onFirstTouch has a native define these properties when one of them is first read.
function onFirstTouch(loader, places) {
  for (const [object, name] of places) {
    defineProperty(object, name, {
      configurable: true,
      set(value) { define(this, name, value); },
      get() {
        for (const [object, name] of places) if (Object.getOwnPropertyDescriptor(object, name)?.get) define(object, name, undefined);
        native(loader);
        return object[name];
      },
    });
  }
}

assign(native, { escape, unescape }); // for web.js, by when a script may have helpers of these names
onFirstTouch("web", ["URL", "URLSearchParams", "TextEncoder", "TextDecoder", "atob", "btoa", "structuredClone", "crypto"].map((name) => [globalThis, name]));
// The engine's own toLocale methods ignore a time zone that they are given.
onFirstTouch("intl", [[globalThis, "Intl"], [Number.prototype, "toLocaleString"],
  ...["toLocaleString", "toLocaleDateString", "toLocaleTimeString"].map((name) => [Date.prototype, name])]);
