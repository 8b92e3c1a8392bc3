// Vitest. A reporter on the command line would replace the project's, so the results are read from its state instead.
'use strict';
const fs = require('fs');
const path = require('path');
const { pathToFileURL } = require('url');
const events = require('./events.cjs');
const lines = require('./lines.cjs');

module.exports = (home) => {
  const [chunk] = ['chunks', 'vendor']
    .map((folder) => `${home}/dist/${folder}`)
    .filter((folder) => fs.existsSync(folder))
    .flatMap((folder) => fs.readdirSync(folder).filter((name) => /^cli-api.*\.js$/.test(name)).map((name) => `${folder}/${name}`));
  // The command imports the same module later, and has still to start a server before it calls the class.
  setImmediate(() => import(pathToFileURL(chunk).href).then((loaded) => patch(loaded, home)).catch(() => {}));
};

function patch(loaded, home) {
  const { prototype } = Object.values(loaded).find((value) => value && value.name === 'Vitest');
  const { start } = prototype;
  prototype.start = async function (filters, ...rest) {
    events.enter();
    if (events.coverage) events.safely(cover)(this.config, home);
    const files = await plan(this, filters).catch(() => []);
    for (const file of files) events.emit('begin', { file });
    if (events.only && files.length > 0) {
      filters = files;
      // A part of the suite is not held to the coverage of the whole.
      this.config.coverage.thresholds = undefined;
    }
    try {
      return await start.call(this, filters, ...rest);
    } finally {
      events.safely(() => this.state.getFiles().forEach(reportFile))();
    }
  };
}

// Returns the files that are to run, or none if Vitest has yet to choose among them.
async function plan(vitest, filters) {
  if (vitest.config.shard || vitest.config.changed || vitest.config.related) return [];
  const specs = await (vitest.globTestSpecifications || vitest.globTestFiles).call(vitest, filters);
  return events.select(specs.map((spec) => spec.moduleId || spec[1]), (file) => file);
}

function cover({ coverage, root }, home) {
  if (!coverage.enabled) {
    if (!fs.existsSync(`${home}/../@vitest/coverage-v8`) && !fs.existsSync(`${root}/node_modules/@vitest/coverage-v8`)) return lines.untraced().keep();
    Object.assign(coverage, { enabled: true, provider: 'v8', reportsDirectory: events.unique, reporter: [] });
    Object.assign(coverage, { thresholds: undefined, all: false, reportOnFailure: true });
  }
  coverage.reporter = [...coverage.reporter, lines.lcovReporter(path.resolve(root, coverage.reportsDirectory))];
}

function reportFile(task) {
  const file = task.filepath;
  const visit = (parent, names, inherited) => {
    for (const child of parent.tasks) {
      const { state, errors = [] } = child.result || {};
      const titles = [...names, child.name];
      if (child.tasks) visit(child, titles, errors.length > 0 ? errors : inherited);
      else if (state === 'pass') events.result('passed', file, titles);
      else if (state === 'fail') events.result('failed', file, titles, errors.map(describe).join('\n'));
      // A group whose setup fails has its tests skipped.
      else if (inherited.length > 0) events.result('failed', file, titles, inherited.map(describe).join('\n'));
      else if (child.mode === 'skip' || child.mode === 'todo' || state === 'skip') events.result('skipped', file, titles);
    }
  };
  const { state, errors = [] } = task.result || {};
  visit(task, [], errors);
  const finished = state === 'fail' ? task.tasks.length > 0 : state === 'pass' || state === 'skip' || task.mode === 'skip';
  events.emit(finished ? 'end' : 'unbuilt', { file });
}

// The values have already been turned into text.
function describe({ message, expected, actual }) {
  if (expected === actual) return message;
  const show = (value) => String(value).replace(/\n\s*/g, ' ').slice(0, 300);
  return `${String(message).slice(0, 400)}\nexpected: ${show(expected)}\nactual: ${show(actual)}`;
}
