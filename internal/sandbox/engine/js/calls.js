// The codemode object, and its calls to the host.

const DOCUMENT_CALL = 0;
const waiting = new Map(); // by number, for the host's reply
let queued = []; // calls past those that may run at once
let callsMade = 0;
let callsRunning = 0;
let documentPromise;

// expect returns a promise of a reply. Its Error is made now, while the stack shows the script's line.
const expect = (id) => new Promise((resolve, reject) => waiting.set(id, { resolve, reject, failure: new Error() }));

function settle(id, succeeded, text, hasLongNumber) {
  const { resolve, reject, failure } = waiting.get(id);
  waiting.delete(id);
  if (id !== DOCUMENT_CALL) callsRunning--;
  sendQueued();
  if (ended) return;
  const value = parse(text, hasLongNumber ? keepDigits : undefined);
  if (succeeded) resolve(value);
  else reject(assign(failure, value));
}

function sendQueued() {
  while (queued.length > 0 && callsRunning < MAX_AT_ONCE) {
    native("call", queued.shift());
    callsRunning++;
  }
}

function dropQueued() {
  const dropped = queued.length;
  queued = [];
  return dropped;
}

// wellFormed mends a string that was sliced through a character, which no server could read.
const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);

async function call(name, args) {
  if (ended) return new Promise(ignore);
  if (callsMade === MAX_CALLS) {
    throw new RangeError(`A script may make at most ${MAX_CALLS} calls. This one was not sent.`);
  }

  const message = { name, arguments: args ?? {} };
  let text = stringify(message);
  if (text.length <= MAX_REQUEST && text.includes("\\ud")) text = stringify(message, wellFormed);
  if (text.length > MAX_REQUEST) {
    throw new RangeError(`The call is over the limit of ${MAX_REQUEST >> 20} MiB, and was not sent.`);
  }

  queued.push(text);
  const reply = expect(++callsMade);
  sendQueued();
  return reply;
}

function readDocument() {
  if (!documentPromise) {
    documentPromise = expect(DOCUMENT_CALL).then(() => readPart(0));
    native("document");
  }
  return documentPromise;
}

const isSearchParams = (value) => value?.[Symbol.toStringTag] === "URLSearchParams";

// request makes a call over OpenAPI. It first converts the options that JSON cannot carry.
async function request(options) {
  if (typeof options !== "object" || options === null) {
    throw new TypeError('codemode.request takes one object, such as { method: "GET", path: "/items" }.');
  }
  options = { ...options };
  const { query, body } = options;
  if (isSearchParams(query)) {
    const entries = [...query.keys()].map((name) => {
      const values = query.getAll(name);
      return [name, values.length > 1 ? values : query.get(name)];
    });
    options.query = Object.fromEntries(entries);
  }
  if (isSearchParams(body)) {
    options.body = String(body);
    options.rawBody = true;
    options.contentType ??= "application/x-www-form-urlencoded";
  } else if (body instanceof ArrayBuffer || ArrayBuffer.isView(body)) {
    options.body = undefined;
    options.bodyBytes = new Uint8Array(body.buffer ?? body, body.byteOffset, body.byteLength).toBase64();
  }
  return call("", options);
}

function newCodemode(openAPI, mayCall) {
  if (openAPI) return mayCall ? { spec: readDocument, request } : { spec: readDocument };
  if (!mayCall) return { tools: readDocument };
  // Any other name is taken for a tool, which the host checks, unless the language itself looks it up.
  const get = (own, name) => {
    if (name in own || typeof name === "symbol" || name === "then" || name === "toJSON") return own[name];
    return (args) => call(name, args);
  };
  return new Proxy({ tools: readDocument }, { get });
}
