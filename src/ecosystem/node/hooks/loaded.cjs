// Serves many runs from one loaded runner. src/verify/runner/loaded.rs is the host's side.
"use strict";

const fs = require("fs");
const path = require("path");
const { exchange } = require("./report.cjs");

/** Tells the host that every run gets new processes, and so no memory of an earlier one. */
const STARTS_WORKERS = 1;

function isWanted() {
  return fs.existsSync(path.join(exchange, "stay-loaded"));
}

/** Whether this process has run code with probes, which a mutant could then not replace. */
function hasRunProbes() {
  return fs.statSync(path.join(exchange, "hits")).size > 0;
}

/** @param {string} file Of /proc. A process may end while it is read. */
function readProc(file) {
  try {
    return fs.readFileSync(`/proc/${file}`, "utf8");
  } catch {
    return "";
  }
}

/** The processes, sockets and shared memory that a later run could meet, less the runner's own helpers. */
function heldByKernel() {
  const isOther = (/** @type {string} */ id) => {
    const parent = /^PPid:\s*(\d+)/m.exec(readProc(`${id}/status`));
    return parent !== null && Number(parent[1]) !== process.pid;
  };
  const others = fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name) && isOther(name));
  const tables = ["net/tcp", "net/tcp6", "sysvipc/shm", "sysvipc/sem", "sysvipc/msg"].map(readProc);
  return [...others, ...tables].join("\n");
}

/**
 * Reads no further than the order, since a read that is still pending would keep the process from ending.
 * @param {import("fs").promises.FileHandle} orders
 * @returns {Promise<{files: Record<string, string | null>, modified: number}>}
 */
async function nextOrder(orders) {
  for (const parts = []; ; ) {
    const { buffer, bytesRead } = await orders.read(Buffer.alloc(1 << 16), 0, 1 << 16, null);
    parts.push(buffer.subarray(0, bytesRead));
    if (bytesRead === 0 || buffer[bytesRead - 1] === 10) return JSON.parse(Buffer.concat(parts).toString());
  }
}

/**
 * Never returns. The process ends after a run that has left anything behind.
 * @param {(written: string[]) => Promise<number>} run Runs the tests once, and gives an exit code.
 */
async function serve(run) {
  const orders = await fs.promises.open(path.join(exchange, "orders"), "r");
  const replies = fs.openSync(path.join(exchange, "replies"), "w");
  const held = heldByKernel();
  let reply = STARTS_WORKERS;
  do {
    fs.writeSync(replies, Buffer.of(reply));
    const { files, modified } = await nextOrder(orders);
    for (const name of fs.readdirSync(exchange)) {
      if (name.startsWith("report-")) fs.rmSync(path.join(exchange, name));
    }
    for (const [file, text] of Object.entries(files)) {
      if (text === null) {
        fs.rmSync(file, { force: true });
      } else {
        fs.writeFileSync(file, text);
        fs.utimesSync(file, modified, modified);
      }
    }
    reply = await run(Object.keys(files));
  } while (heldByKernel() === held);
  process.exit(reply);
}

module.exports = { hasRunProbes, isWanted, serve };
