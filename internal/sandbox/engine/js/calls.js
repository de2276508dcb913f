// The codemode object, and its calls to the host.

const DOCUMENT_CALL = 0;
const waiting = new Map(); // by number, for the host's reply
let queued = []; // calls past those that may run at once
let callsMade = 0, callsRunning = 0, documentPromise;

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
  for (; queued.length > 0 && callsRunning < MAX_AT_ONCE; callsRunning++) native("call", queued.shift());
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
  if (callsMade === MAX_CALLS) throw new RangeError(`A script may make at most ${MAX_CALLS} calls. This one was not sent.`);
  const message = { name, arguments: args ?? {} };
  let text = stringify(message);
  if (text.length <= MAX_REQUEST && text.includes("\\ud")) text = stringify(message, wellFormed);
  if (text.length > MAX_REQUEST) throw new RangeError(`The call is over the limit of ${MAX_REQUEST >> 20} MiB, and was not sent.`);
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

// request turns what JSON cannot carry into what it can.
async function request(options) {
  if (typeof options !== "object" || options === null) throw new TypeError('codemode.request takes one object, such as { method: "GET", path: "/items" }.');
  options = { ...options };
  const { query, body } = options;
  if (isSearchParams(query)) {
    options.query = Object.fromEntries([...query.keys()].map((name) => [name, query.getAll(name).length > 1 ? query.getAll(name) : query.get(name)]));
  }
  if (isSearchParams(body)) {
    assign(options, { body: String(body), rawBody: true, contentType: options.contentType ?? "application/x-www-form-urlencoded" });
  } else if (body instanceof ArrayBuffer || ArrayBuffer.isView(body)) {
    assign(options, { body: undefined, bodyBytes: new Uint8Array(body.buffer ?? body, body.byteOffset, body.byteLength).toBase64() });
  }
  return call("", options);
}

function newCodemode(openAPI, mayCall) {
  if (openAPI) return mayCall ? { spec: readDocument, request } : { spec: readDocument };
  if (!mayCall) return { tools: readDocument };
  // Any other name is a tool's, for the host to judge, except those that the language itself looks for.
  return new Proxy({ tools: readDocument }, {
    get: (own, name) => (name in own || typeof name === "symbol" || name === "then" || name === "toJSON" ? own[name] : (args) => call(name, args)),
  });
}
