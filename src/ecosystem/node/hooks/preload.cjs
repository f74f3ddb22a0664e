// Loaded into every Node process above the tests. Hooks a test runner if one turns up.
"use strict";

const fs = require("fs");
const path = require("path");
const { claim, exchange, unclaimed } = require("./report.cjs");

/**
 * Copies the TAP of tape's first harness, which no pipe or stray `console.log` can then alter.
 * @param {any} Results
 */
function hookTape(Results) {
  const { createStream } = Results.prototype;
  Results.prototype.createStream = function (/** @type {any} */ options) {
    const stream = createStream.call(this, options);
    if (unclaimed() && !(options && options.objectMode)) stream.on("data", claim("tape"));
    return stream;
  };
}

/** Runners are met as they load, so it does not matter which program loads them. */
function watchModules() {
  const Module = /** @type {any} */ (require("module"));
  const load = Module._load;
  Module._load = function (/** @type {string} */ request, /** @type {any} */ parent) {
    const loaded = load.apply(this, arguments);
    if (request === "@jest/core" && unclaimed()) return require("./jest.cjs").wrap(loaded);
    if (request === "./lib/results" && parent?.filename?.endsWith("/tape/index.js")) {
      hookTape(loaded);
    }
    return loaded;
  };
}

/** Yarn and launchers such as tsx start node by its full path, which would pass the shim by. */
function watchChildren() {
  const { prototype } = /** @type {any} */ (require("child_process").ChildProcess);
  const { spawn } = prototype;
  const shims = path.join(exchange, "bin");
  prototype.spawn = function (/** @type {any} */ options) {
    /** @type {string[]} */
    const pairs = options.envPairs || [];
    if (unclaimed() && pairs.some((pair) => pair.startsWith("PATCH_DESK_EXCHANGE="))) {
      options.envPairs = pairs.map((pair) =>
        /^PATH=[^:]*\/(yarn--|xfs-)/.test(pair) ? `PATH=${shims}:${pair.slice(5)}` : pair,
      );
      const shim = path.join(shims, "node");
      const direct = options.file === process.execPath && options.args.includes("--test");
      if (direct && fs.existsSync(shim)) {
        options.file = shim;
        options.envPairs.push(`PATCH_DESK_NODE=${process.execPath}`);
      }
    }
    return spawn.call(this, options);
  };
}

function mainScript() {
  try {
    return fs.realpathSync(process.argv[1]);
  } catch {
    return "";
  }
}

if (unclaimed()) {
  watchModules();
  watchChildren();
  const script = mainScript();
  const mocha = /^(.*\/mocha)\/(bin\/_?mocha(\.c?js)?|lib\/cli\/cli\.c?js)$/.exec(script);
  if (mocha) require("./mocha.cjs").hook(mocha[1]);
  if (script.endsWith("/vitest/vitest.mjs")) require("./vitest.cjs").hook();
}
