// Jest. A reporter and a sequencer are added to its configuration once it has read that, so the project's own stay.
'use strict';
const Module = require('module');
const events = require('./events.cjs');
const lines = require('./lines.cjs');

class Reporter {
  onRunStart() {}

  onTestStart(test) {
    events.emit('begin', { file: test.path });
  }

  onTestResult({ path: file }, result) {
    events.safely(() => {
      for (const test of result.testResults) {
        const status = test.status === 'passed' || test.status === 'failed' ? test.status : 'skipped';
        const message = (test.failureMessages || []).join('\n').replace(/\n\s+at .*/g, '');
        events.result(status, file, [...test.ancestorTitles, test.title], message);
      }
      if (!result.testExecError || result.testResults.length > 0) events.emit('end', { file });
    })();
  }

  onRunComplete() {}

  getLastError() {}
}

function install() {
  const load = Module._load;
  Module._load = function (request, ...rest) {
    const loaded = load.call(this, request, ...rest);
    if (request !== 'jest-config' || typeof loaded.readConfigs !== 'function') return loaded;
    const readConfigs = (...args) => {
      const read = loaded.readConfigs(...args);
      return read.then ? read.then(adjust) : adjust(read);
    };
    return Object.defineProperties({}, { ...Object.getOwnPropertyDescriptors(loaded), readConfigs: { value: readConfigs, enumerable: true } });
  };
}

function adjust(read) {
  if (process.env.RALPH_RESULTS_NESTED) return read;
  events.enter();
  const config = { ...read.globalConfig };
  config.reporters = [...(config.reporters || [['default', {}]]), [__filename, {}]];
  if (events.only && !/\.m[jt]s$/.test(config.testSequencer)) {
    Reporter.sequencer = config.testSequencer;
    config.testSequencer = require.resolve('./jest-sequencer.cjs');
    // A part of the suite is not held to the coverage of the whole.
    config.coverageThreshold = undefined;
  }
  if (events.coverage) {
    if (!config.collectCoverage) {
      // V8 counts without changing the code under test.
      Object.assign(config, { collectCoverage: true, coverageProvider: 'v8', coverageDirectory: events.unique });
      Object.assign(config, { coverageReporters: [], coverageThreshold: undefined, collectCoverageFrom: [] });
    }
    config.coverageReporters = [...config.coverageReporters, lines.lcovReporter(config.coverageDirectory)];
  }
  return { ...read, globalConfig: Object.freeze(config) };
}

module.exports = Object.assign(Reporter, { install });
