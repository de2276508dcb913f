// URLSearchParams and URL, as the WHATWG has them.

const decodeUTF8 = (bytes) => {
  const escaped = bytes.toHex().replace(/../g, "%$&");
  try {
    return decodeURIComponent(escaped);
  } catch {
    return escaped.replace(/%[0-7].|%[cd].%[89ab].|%e.(?:%[89ab].){2}|%f.(?:%[89ab].){3}|%../g, (character) => {
      try {
        return decodeURIComponent(character);
      } catch {
        return "\ufffd";
      }
    });
  }
};
const fromForm = (text) =>
  text
    .replaceAll("+", " ")
    .replace(/(?:%[\da-f]{2})+/gi, (run) => decodeUTF8(Uint8Array.fromHex(run.replaceAll("%", ""))));
const toForm = (text) =>
  encodeURIComponent(text.toWellFormed())
    .replace(/[!'()~]/g, (c) => "%" + c.charCodeAt(0).toString(16).toUpperCase())
    .replaceAll("%20", "+");
const readQuery = (query) =>
  query
    .replace(/^\?/, "")
    .split("&")
    .filter(Boolean)
    .map((pair) => {
      const [name, ...value] = pair.split("=");
      return [fromForm(name), fromForm(value.join("="))];
    });

// bind ties the parameters to a URL: it gives them a query, and a function to tell of changes.
let bind;

class URLSearchParams {
  #pairs;
  #changed;
  static {
    bind = (params, query, changed) => {
      params.#pairs = readQuery(query);
      params.#changed = changed;
    };
  }

  constructor(init) {
    if (typeof init !== "object" || init === null) {
      this.#pairs = readQuery(String(init ?? ""));
      return;
    }
    const entries = Symbol.iterator in init ? init : Object.entries(init);
    this.#pairs = Array.from(entries, ([name, value]) => [String(name), String(value)]);
  }
  #matches = (name, value) => (pair) => pair[0] === String(name) && (value === undefined || pair[1] === String(value));

  get size() {
    return this.#pairs.length;
  }
  get(name) {
    return this.getAll(name)[0] ?? null;
  }
  getAll(name) {
    return this.#pairs.filter(this.#matches(name)).map((pair) => pair[1]);
  }
  has(name, value) {
    return this.#pairs.some(this.#matches(name, value));
  }
  append(name, value) {
    this.#pairs.push([String(name), String(value)]);
    this.#changed?.();
  }
  delete(name, value) {
    const matches = this.#matches(name, value);
    this.#pairs = this.#pairs.filter((pair) => !matches(pair));
    this.#changed?.();
  }
  set(name, value) {
    const at = this.#pairs.findIndex(this.#matches(name));
    this.delete(name);
    this.#pairs.splice(at < 0 ? this.size : at, 0, [String(name), String(value)]);
    this.#changed?.();
  }
  sort() {
    this.#pairs.sort(([a], [b]) => (a < b ? -1 : +(a > b)));
    this.#changed?.();
  }
  entries() {
    return this.#pairs.map((pair) => [...pair]).values();
  }
  keys() {
    return this.entries().map((pair) => pair[0]);
  }
  values() {
    return this.entries().map((pair) => pair[1]);
  }
  forEach(callback, self) {
    for (const [name, value] of this) callback.call(self, value, name, this);
  }
  toString() {
    return this.#pairs.map((pair) => pair.map(toForm).join("=")).join("&");
  }
  [Symbol.iterator]() {
    return this.entries();
  }
  get [Symbol.toStringTag]() {
    return "URLSearchParams";
  }
}

const editURL = (address, field = "", value = "") =>
  JSON.parse(native("url", String(address).slice(0, 1 << 20), field, String(value).slice(0, 1 << 20)));

class URL {
  #fields;
  #params = new URLSearchParams();

  constructor(address, base) {
    this.#take(base === undefined ? editURL(address) : editURL(base, "href", address));
  }
  #take(fields) {
    if (!fields) throw new TypeError("Invalid URL");
    this.#fields = fields;
    bind(this.#params, fields.search, () => {
      this.#fields = editURL(this.href, "search", this.#params);
    });
  }
  static {
    for (const field of [
      "href",
      "protocol",
      "username",
      "password",
      "host",
      "hostname",
      "port",
      "pathname",
      "search",
      "hash",
    ]) {
      Object.defineProperty(this.prototype, field, {
        get() {
          return this.#fields[field];
        },
        set(value) {
          this.#take(field === "href" ? editURL(value) : editURL(this.href, field, value));
        },
      });
    }
  }
  static parse(address, base) {
    try {
      return new URL(address, base);
    } catch {
      return null;
    }
  }
  static canParse(address, base) {
    return URL.parse(address, base) !== null;
  }

  get origin() {
    return /^(?:https?|wss?|ftp):$/.test(this.protocol) ? `${this.protocol}//${this.host}` : "null";
  }
  get searchParams() {
    return this.#params;
  }
  toString() {
    return this.href;
  }
  toJSON() {
    return this.href;
  }
}
