// Mocha, in the process that loads the tests: the command itself, or each worker of --parallel.
'use strict';
const events = require('./events.cjs');
const lines = require('./lines.cjs');

module.exports = (home) => {
  const Mocha = require(`${home}/lib/mocha.js`);
  const tracer = lines.trace();
  let files;
  let running = false;

  for (const name of ['loadFiles', 'loadFilesAsync']) {
    const load = Mocha.prototype[name];
    Mocha.prototype[name] = function (...args) {
      if (!running) {
        if (!files) tracer.keep();
        events.enter();
        files = this.files.map((file) => require('path').resolve(file)).filter(events.wanted);
        for (const file of files) events.emit('begin', { file });
      }
      return load.apply(this, args);
    };
  }

  const { run } = Mocha.Runner.prototype;
  Mocha.Runner.prototype.run = function (...args) {
    if (files && !running) {
      running = true;
      this.once('end', () => (running = false));
      // Every file is loaded, since any may hold hooks for the others.
      if (files.length > 0 || process.env.MOCHA_WORKER_ID) events.safely(prune)(this.suite);
      events.safely(listen)(this, files);
    }
    return run.apply(this, args);
  };
};

function prune(suite) {
  suite.tests = suite.tests.filter((test) => events.wanted(test.file));
  suite.suites.forEach(prune);
}

function listen(runner, files) {
  const reported = new Set();
  const report = (status, test, error) => {
    if (reported.has(test) && status !== 'failed') return;
    reported.add(test);
    events.result(status, test.file, test.titlePath(), error && events.describe(error));
  };
  runner.on('pass', events.safely((test) => report('passed', test)));
  runner.on('pending', events.safely((test) => report('skipped', test)));
  // A reporter rewrites the compared values, so this listener goes first.
  runner.prependListener('fail', events.safely((runnable, error) => {
    if (runnable.type !== 'hook' || !/^"before/.test(runnable.title)) return report('failed', runnable, error);
    // The hook's failure is that of the tests which it keeps from running.
    runnable.parent.eachTest((test) => test.state || test.isPending() || report('failed', test, error));
  }));
  runner.once('end', () => files.forEach((file) => events.emit('end', { file })));
}
