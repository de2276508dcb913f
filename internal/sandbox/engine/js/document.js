// A large document, whose parts are parsed when a script first touches them.
// sandbox.Part describes what a part holds.

// Each reference gets a copy of its own, until this many characters have been
// parsed for references. Then they share, or a walk of every schema would not fit in memory.
let copyBudget = 2e6;
const shared = [];

// readPart returns the value of a part. chain lists the references that led to it.
function readPart(index, chain) {
  if (shared[index] !== undefined) return shared[index];
  for (let link = chain; link; link = link.outer) if (link.index === index) return { $circular: link.ref };
  const text = native("part", index);
  const part = parse(text), { links, ref, stubDepth } = part;
  if (ref) {
    chain = { index, ref, outer: chain };
    copyBudget -= text.length;
  }
  if (links) for (let i = 0; i < links.length; i++) attach(part, links[i], chain);
  if (stubDepth) wrapStubs(part.value, stubDepth);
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

// fill makes a stub its whole object, and keeps the members that a script may already hold.
function fill(stub) {
  const index = stub[STUB];
  if (index === undefined) return stub;
  delete stub[STUB];
  const part = parse(native("part", index)), { value, links } = part;
  for (const key in value) {
    const member = key in stub && Object.hasOwn(stub, key) ? stub[key] : value[key];
    delete stub[key]; // for the document's order
    stub[key] = member;
  }
  part.value = stub;
  if (links) for (let i = 0; i < links.length; i++) attach(part, links[i]);
  return stub;
}

const stubHandler = { get: (stub, key) => stub[key] ?? fill(stub)[key] };
for (const trap of ["has", "ownKeys", "getOwnPropertyDescriptor", "defineProperty", "deleteProperty", "preventExtensions"]) {
  const forward = Reflect[trap];
  stubHandler[trap] = (stub, key, descriptor) => forward(fill(stub), key, descriptor);
}
