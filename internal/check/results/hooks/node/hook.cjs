// Loaded into every Node.js process of a measured gate. Whatever goes wrong here must leave the process as it was.
'use strict';

function install() {
  const fs = require('fs');
  const events = require('./events.cjs');
  const lines = require('./lines.cjs');
  const entry = process.argv[1] && fs.existsSync(process.argv[1]) ? fs.realpathSync(process.argv[1]) : '';
  // The workers of Jest and Vitest count lines themselves.
  if (/\/(jest-worker|tinypool|vitest\/dist\/workers)\//.test(entry)) return lines.watchChildren();
  if (events.nested) return lines.trace().keep();

  // The shim took itself off PATH, and a package script that this process starts needs it again.
  const shims = `${events.scratch}/bin/node`;
  if (process.env.PATH && !process.env.PATH.split(':').includes(shims)) process.env.PATH = `${shims}:${process.env.PATH}`;
  if (!require('worker_threads').isMainThread) return;

  const [, home, runner] = /^(.*\/node_modules\/(mocha|vitest))\//.exec(entry) || [];
  if (runner) return require(`./${runner}.cjs`)(home);
  // Many programs start Jest, so it is recognised by what it loads.
  require('./jest.cjs').install();
  require('./nodetest.cjs')(entry);
}

try {
  if (process.env.RALPH_RESULTS) install();
} catch {
  // The gate is then unmeasured.
}
