// Reads jest's results from `runCLI`, which leaves the project's reporters as they are.
"use strict";

const { Recorder, claim, isMarking, onlyFiles, unclaimed } = require("./report.cjs");

/** @type {Record<string, import("./report.cjs").Test["outcome"]>} */
const OUTCOMES = { passed: "passed", failed: "failed", todo: "expected-failure" };

/**
 * @param {Recorder} report
 * @param {any} suite The results of one file.
 */
function reportFile(report, suite) {
  const file = suite.testFilePath;
  const project = suite.displayName ? `[${suite.displayName.name || suite.displayName}] ` : "";
  if (suite.testExecError) {
    report.test({ scope: file, file, outcome: "error", output: suite.failureMessage });
  }
  for (const test of suite.testResults) {
    const outcome = OUTCOMES[test.status] || "skipped";
    report.test({
      scope: file,
      name: project + test.fullName,
      file,
      line: test.location ? test.location.line : undefined,
      outcome: test.failing && outcome !== "skipped" ? "expected-failure" : outcome,
      failed: test.failing && test.status === "passed",
      retried: test.invocations > 1,
      output: (test.failureMessages || []).join("\n"),
    });
  }
}

/** @param {any} argv */
function narrowing(argv) {
  const files = onlyFiles();
  if (files.length === 0 || argv.runTestsByPath || argv.findRelatedTests || argv.shard) return {};
  const patterns = files.map((file) => `${file.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`);
  // Fewer tests would miss a coverage threshold.
  return { _: patterns, passWithNoTests: true, coverage: false, collectCoverage: false };
}

/** @param {any} core The exports of `@jest/core`. */
function wrap(core) {
  /** @type {(argv: any, ...rest: unknown[]) => Promise<any>} */
  const runCLI = async (argv, ...rest) => {
    if (!unclaimed() || argv.listTests || argv.showConfig || argv.clearCache) {
      return core.runCLI(argv, ...rest);
    }
    const report = new Recorder(claim("jest"));
    const settings = { bail: 0, watch: false, watchAll: false, testLocationInResults: true };
    const light = isMarking() ? { coverage: false, collectCoverage: false } : {};
    const ran = await core.runCLI({ ...argv, ...settings, ...light, ...narrowing(argv) }, ...rest);
    for (const suite of ran.results.testResults) reportFile(report, suite);
    report.end(ran.results.wasInterrupted ? "was interrupted" : undefined, true);
    return ran;
  };
  return Object.create(core, { runCLI: { value: runCLI, enumerable: true } });
}

module.exports = { wrap };
