// A reporter for `node --test`.
"use strict";

const path = require("path");
const { Recorder, bothEnds, describe } = require("./report.cjs");

/**
 * Node reports a whole file as one test when it holds none, or when its process fails.
 * @param {any} test
 */
function isFile(test) {
  return test.nesting === 0 && test.file !== undefined && path.resolve(test.name) === test.file;
}

/**
 * @param {any} test
 * @param {boolean} passed
 * @returns {import("./report.cjs").Test["outcome"] | undefined} Nothing for a mere group.
 */
function outcomeOf(test, passed) {
  const failure = test.details?.error?.failureType;
  if (test.skip !== undefined && test.skip !== false) return "skipped";
  if ((test.todo !== undefined && test.todo !== false) || test.expectFailure) {
    return "expected-failure";
  }
  if (test.details?.type === "suite") {
    return passed || failure === "subtestsFailed" ? undefined : "error";
  }
  if (passed) return "passed";
  return failure === "hookFailed" ? "error" : "failed";
}

/** @param {AsyncIterable<{type: string, data: any}>} events */
module.exports = async function* reporter(events) {
  /** @type {string[]} */
  const lines = [];
  const report = new Recorder((line) => lines.push(line));
  /** @type {string[]} */
  const names = [];
  /** @type {Map<string, string>} */
  const stderr = new Map();
  let unfinished = 0;
  for await (const { type, data } of events) {
    if (type === "test:stderr") {
      const file = path.resolve(data.file);
      stderr.set(file, bothEnds((stderr.get(file) || "") + data.message));
    } else if (type === "test:dequeue" && !isFile(data)) {
      unfinished++;
    } else if (type === "test:start") {
      names.splice(data.nesting, Infinity, data.name);
    } else if (type === "test:pass" || type === "test:fail") {
      const { file, line } = data;
      const error = data.details?.error;
      const output = describe(error?.cause || error);
      if (!isFile(data)) {
        unfinished--;
        const name = [...names.slice(0, data.nesting), data.name].join(" > ");
        const outcome = outcomeOf(data, type === "test:pass");
        const failed = (type === "test:pass") === Boolean(data.expectFailure);
        if (outcome) report.test({ scope: file, name, file, line, outcome, output, failed });
      } else if (type === "test:fail") {
        report.test({ scope: file, file, outcome: "error", output: stderr.get(file) || output });
      }
    }
    yield* lines.splice(0);
  }
  report.end(unfinished > 0 ? `left ${unfinished} of its tests unfinished` : undefined);
  yield* lines;
};
