/**
 * @this {any}
 * @param {number} probe
 */
// oxlint-disable-next-line no-unused-vars
function PatchDeskProbe(probe) {
  var self = /** @type {any} */ (PatchDeskProbe);
  /** @type {any} */
  var state = self.state || (self.state = { seen: new Set(), counts: new Map() });
  var shared = /** @type {any} */ (globalThis);
  if (state.seen.has(probe) && state.test === shared.patchDeskTest) return;
  var count = (state.counts.get(probe) || 0) + 1;
  state.counts.set(probe, count);
  if (count > 2000) return;
  try {
    // Runners await between two tests, so a probe reports once in each run of synchronous code.
    if (state.seen.size === 0) Promise.resolve().then(() => state.seen.clear());
    if (state.test !== shared.patchDeskTest) state.seen.clear();
    state.test = shared.patchDeskTest;
    state.seen.add(probe);
    var matchers = shared[Symbol.for("$$jest-matchers-object")];
    var expect = shared[Symbol.for("expect-global")];
    var running = state.test || (expect ? expect.getState() : matchers && matchers.state);
    var test = running ? [running.currentTestName || "", running.testPath || ""] : ["", "", ""];
    if (!running) {
      // Node's own runner starts a process for each file, and the stack shows the test's line.
      var limit = Error.stackTraceLimit;
      Error.stackTraceLimit = 200;
      var frames = String(new Error().stack).split(`${process.argv[1]}:`);
      Error.stackTraceLimit = limit;
      test = ["", process.argv[1], frames.length > 1 ? String(parseInt(frames[frames.length - 1])) : ""];
    }
    var fs = process.getBuiltinModule ? process.getBuiltinModule("fs") : require("fs");
    var line = [probe].concat(/** @type {any} */ (test.map((part) => String(part).replace(/[\t\n]/g, " "))));
    fs.appendFileSync("PATCH_DESK_EXCHANGE_FOLDER/hits", `${line.join("\t")}\n`);
  } catch {
    // Code that runs without Node's modules, as in a browser, cannot report.
  }
}
