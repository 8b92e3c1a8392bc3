// node:test. It listens to the runner's own stream of events, in the process that runs the tests, so the reporters stay
// as the command chose them.
'use strict';
const fs = require('fs');
const { Readable } = require('stream');
const { fileURLToPath } = require('url');
const events = require('./events.cjs');
const lines = require('./lines.cjs');

module.exports = (entry) => {
  const state = { entry, isolated: Boolean(process.env.NODE_TEST_CONTEXT && entry), failed: false, finished: false };
  if (state.isolated) {
    if (!events.wanted(entry)) process.exit(0);
    state.tracer = lines.trace();
    begin(state);
  } else if (events.isSource(entry) && !process.execArgv.includes('--test')) {
    state.tracer = lines.trace();
  }
  onTestsStream((stream, first) => {
    if (!state.isolated) {
      // The stream of `node --test` or run() repeats those of its processes, and starts with a test named as a file.
      if (/\.[cm]?[jt]sx?$/.test(first.name) && fs.existsSync(first.name)) return;
      begin(state);
    }
    listen(stream, state);
  });
};

// The stream is not exported, so it is recognised when it is first pushed to.
function onTestsStream(found) {
  const { push } = Readable.prototype;
  Readable.prototype.push = function watch(chunk, encoding) {
    if (chunk && chunk.data && this.constructor.name === 'TestsStream' && Readable.prototype.push === watch) {
      Readable.prototype.push = push;
      events.safely(found)(this, chunk.data);
    }
    return push.call(this, chunk, encoding);
  };
}

function begin(state) {
  const file = events.isSource(state.entry) ? state.entry : '';
  events.enter(state.isolated && file);
  (state.tracer || lines.untraced()).keep(state.isolated && file);
  events.emit('begin', { file });
  // process.exit() and a crash skip this event.
  process.once('beforeExit', () => (state.finished = true));
  process.once('exit', (code) => {
    if (state.finished && (state.failed || !(code || process.exitCode))) events.emit('end', { file });
  });
}

function listen(stream, state) {
  const open = [];
  const fileOf = (test) => (state.isolated || !test.file ? state.entry : test.file.startsWith('file:') ? fileURLToPath(test.file) : test.file);
  const finish = (test, status) => {
    const { error, type } = test.details || {};
    const groups = open.slice(0, test.nesting);
    if (test.skip !== undefined && test.skip !== false) status = 'skipped';
    if (test.todo !== undefined && test.todo !== false) status = 'skipped';
    if (status === 'failed') state.failed = true;
    if (status === 'failed' ? error && error.failureType === 'subtestsFailed' : type === 'suite' && status === 'passed') return;
    const message = error && events.describe(error.cause === undefined ? error : error.cause);
    events.result(status, fileOf(groups[0] || test), [...groups, test].map(({ name }) => name), message);
  };
  stream.on('test:start', (test) => (open[test.nesting] = test));
  stream.on('test:pass', events.safely((test) => finish(test, 'passed')));
  stream.on('test:fail', events.safely((test) => finish(test, 'failed')));
  stream.on('test:plan', (plan) => (state.finished = state.finished || plan.nesting === 0));
}
