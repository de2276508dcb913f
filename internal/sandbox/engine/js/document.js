// A large document, whose parts are parsed when a script first touches them.
// sandbox.Part describes what a part holds.

// Each reference gets a copy of its own, until this many characters have been
// parsed for references. Then they share, or a walk of every schema would not fit in memory.
let copyBudget = 2e6;
const shared = []; // also holds what was read ahead, which only one place leads to

// readPart returns the value of a part. chain lists the references that led to it.
function readPart(index, chain) {
  if (shared[index] !== undefined) return shared[index];
  for (let link = chain; link; link = link.outer) {
    if (link.index === index) return { $circular: link.ref };
  }

  const text = native("part", index);
  const part = parse(text);
  const { links, ref, stubDepth } = part;
  if (ref) {
    chain = { index, ref, outer: chain };
    copyBudget -= text.length;
  }
  if (links) {
    for (let i = 0; i < links.length; i++) attach(part, links[i], chain);
  }
  if (stubDepth) {
    wrapStubs(part.value, stubDepth);
    native("listed", index);
  }
  if (part.acyclic && copyBudget < 0) shared[index] = part.value;
  return part.value;
}

// attach puts an accessor in place of what a link points at. A link is a part's number, then a path.
function attach(holder, link, chain) {
  let key = "value";
  for (let i = 1; i < link.length; i++) {
    holder = holder[key];
    key = link[i];
  }
  const written = holder[key];
  const set = (value) => {
    Reflect.defineProperty(holder, key, { value, writable: true });
    return value;
  };
  defineProperty(holder, key, { set, get: () => set(withSiblings(readPart(link[0], chain), written)) });
}

// withSiblings adds what stood beside a $ref, such as a description.
function withSiblings(value, written) {
  if (written === null || keys(written).length === 1 || value.$circular) return value;
  const { $ref, ...siblings } = written;
  return { ...value, ...siblings };
}

function wrapStubs(holder, depth) {
  for (const key in holder) {
    if (depth > 1) wrapStubs(holder[key], depth - 1);
    else holder[key] = new Proxy(holder[key], stubHandler);
  }
}

// readMember gives a stub one more member. Most searches read just one of each operation.
function readMember(stub, key) {
  if (typeof key !== "string" || !(STUB in stub) || key in stub) return stub[key];
  const found = native("member", stub[STUB], key);
  if (found === null) return undefined;
  const member = typeof found === "number" ? readPart(found) : parse(found);
  stub[key] = member;
  return member;
}

// fill makes a stub its whole object, and keeps the members that a script may already hold.
function fill(stub) {
  const index = stub[STUB];
  if (index === undefined) return stub;
  delete stub[STUB];
  const { value, links = [] } = parse(native("part", index));
  const holder = { value: stub };
  const unread = links.filter((link) => !hasOwn(stub, link[1]));
  for (const key in value) {
    const member = hasOwn(stub, key) ? stub[key] : value[key];
    delete stub[key]; // for the document's order
    stub[key] = member;
  }
  for (const link of unread) attach(holder, link);
  return stub;
}

const stubHandler = { get: (stub, key) => stub[key] ?? readMember(stub, key) };
for (const trap of [
  "has",
  "ownKeys",
  "getOwnPropertyDescriptor",
  "defineProperty",
  "deleteProperty",
  "preventExtensions",
]) {
  const forward = Reflect[trap];
  stubHandler[trap] = (stub, key, descriptor) => forward(fill(stub), key, descriptor);
}

// readAhead reads a part before the script has come.
const readAhead = (index) => void (shared[index] = readPart(index));
