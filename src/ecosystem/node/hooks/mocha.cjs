// Listens to mocha's runner, beside the project's own reporter.
"use strict";

const { Recorder, claim, describe, isMarking, onlyFiles, unclaimed } = require("./report.cjs");

/**
 * @param {Recorder} report
 * @param {any} runner
 */
function listen(report, runner) {
  /** @type {Map<any, import("./report.cjs").Test>} A test can fail after it has passed. */
  const results = new Map();
  /** @type {(outcome: "passed" | "failed" | "skipped") => (test: any, error?: unknown) => void} */
  const record = (outcome) => (test, error) => {
    const file = test.file || (test.parent && test.parent.file) || undefined;
    results.set(test, {
      scope: file,
      name: test.fullTitle(),
      file,
      outcome: test.type === "hook" ? "error" : outcome,
      retried: typeof test.currentRetry === "function" && test.currentRetry() > 0,
      output: describe(error),
    });
  };
  // Probes read which test runs from here. A project that checks for leaks does not see it.
  /** @param {any} test */
  const tellProbes = (test) => {
    const value = { currentTestName: test.fullTitle(), testPath: test.file };
    Object.defineProperty(globalThis, "patchDeskTest", { value, configurable: true });
  };
  if (isMarking()) runner.on("test", tellProbes);
  runner.on("pass", record("passed"));
  runner.on("fail", record("failed"));
  runner.on("pending", record("skipped"));
  let ended = false;
  runner.once("end", () => (ended = true));
  process.once("exit", () => {
    results.forEach((test) => report.test(test));
    if (ended) report.end();
  });
}

/**
 * Every file has loaded by now, so that hooks for the whole run stay, wherever they are defined.
 * @param {any} root
 */
function narrow(root) {
  const files = onlyFiles();
  /** @param {any} part */
  const isWanted = (part) => files.some((file) => String(part.file).endsWith(`/${file}`));
  if (root.suites.some(isWanted) || root.tests.some(isWanted)) {
    root.suites = root.suites.filter(isWanted);
    root.tests = root.tests.filter(isWanted);
  }
}

/** @param {string} folder Mocha's package. */
function hook(folder) {
  const exported = require(folder);
  const { prototype } = exported.Mocha || exported.default || exported;
  const { loadFilesAsync, run } = prototype;
  /** @type {WeakMap<object, Recorder>} */
  const reports = new WeakMap();
  /** @param {any} mocha */
  const begin = (mocha) => {
    if (unclaimed()) {
      reports.set(mocha, new Recorder(claim("mocha")));
      mocha.bail(false);
      mocha.options.bail = false;
    }
    return reports.get(mocha);
  };

  if (loadFilesAsync) {
    prototype.loadFilesAsync = async function (/** @type {unknown[]} */ ...options) {
      const report = begin(this);
      /** @type {string | undefined} */
      let file;
      this.suite.on("pre-require", (/** @type {unknown} */ _, /** @type {string} */ next) => {
        file = next;
      });
      try {
        return await loadFilesAsync.apply(this, options);
      } catch (error) {
        if (report) {
          report.test({ scope: file, file, outcome: "error", output: describe(error) });
          report.end();
        }
        throw error;
      }
    };
  }
  prototype.run = function (/** @type {unknown[]} */ ...options) {
    const report = begin(this);
    if (report) narrow(this.suite);
    const runner = run.apply(this, options);
    if (report) listen(report, runner);
    return runner;
  };
}

module.exports = { hook };
