// Vitest wants a module whose default export it can construct. vitest.cjs has made the instance.
export default function Reporter() {
  return /** @type {any} */ (globalThis)[Symbol.for("patch-desk.vitest")];
}
