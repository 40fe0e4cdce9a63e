// JSON that keeps the exact text of every number.

/**
 * Like `JSON.parse`, but a number that JavaScript would rewrite (`1e400`, `1.50`, a 20-digit
 * integer) becomes a raw JSON value, which `JSON.stringify` writes back unchanged.
 * @param {string} text
 * @returns {any}
 */
export function parseJson(text) {
  return JSON.parse(text, (_key, value, { source }) =>
    source && typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : value,
  );
}

/**
 * Returns `document` with a JSON Patch (RFC 6902) applied, and mutates neither. Throws if a path
 * does not exist. `test` is skipped: the server has already applied the patch to its own state.
 * @param {unknown} document
 * @param {{ op: string, path: string, from: string, value?: unknown }[]} patch
 */
export function applyPatch(document, patch) {
  const root = { document };
  for (const { op, path, from, value } of patch) {
    if (op === "add" || op === "replace" || op === "remove") resolvePointer(root, path)[op](value);
    if (op !== "move" && op !== "copy") continue;
    const source = resolvePointer(root, from);
    const sourceValue = source.get();
    if (op === "move") source.remove();
    resolvePointer(root, path).add(sourceValue);
  }
  return root.document;
}

/**
 * Returns the operations on the location that `pointer` (RFC 6901) names in `root.document`.
 * Each container on the path is replaced with a shallow copy, which the operations mutate.
 * @param {{ document: unknown }} root
 * @param {string} pointer
 */
function resolvePointer(root, pointer) {
  /** @type {any} */
  let parent = root;
  let key = "document";
  const get = () => {
    if (Object.hasOwn(parent, key)) return parent[key];
    throw new Error(`the path ${JSON.stringify(pointer)} does not exist`);
  };
  for (const token of pointer.split("/").slice(1)) {
    const child = get();
    // Without a prototype, `__proto__` is an ordinary key.
    parent = parent[key] = Array.isArray(child) ? [...child] : { __proto__: null, ...child };
    key = token.replaceAll("~1", "/").replaceAll("~0", "~");
  }
  const index = key === "-" ? parent.length : Number(key);
  return {
    get,
    add: (/** @type {unknown} */ value) =>
      Array.isArray(parent) ? parent.splice(index, 0, value) : (parent[key] = value),
    replace: (/** @type {unknown} */ value) => (get(), (parent[key] = value)),
    remove: () => (get(), Array.isArray(parent) ? parent.splice(index, 1) : delete parent[key]),
  };
}
