// Line coverage from V8's counters, for files that run exactly as they are on disk.
'use strict';
const { existsSync, readFileSync } = require('fs');
const path = require('path');
const { fileURLToPath } = require('url');
const events = require('./events.cjs');

const idle = { keep() {} };

// Returns a tracer for a process whose code nobody watches.
function untraced() {
  return events.coverage ? { keep: () => events.emit('untraced') } : idle;
}

// Starts counting. The counts are reported only after keep(), which is told the test file that this process runs.
function trace() {
  if (!events.coverage) return idle;
  // Reading the counters resets them, which would falsify the command's own coverage.
  if (process.env.NODE_V8_COVERAGE || process.execArgv.includes('--experimental-test-coverage')) return untraced();
  let session;
  try {
    session = new (require('inspector').Session)();
    session.connect();
    session.post('Profiler.enable');
    session.post('Profiler.startPreciseCoverage', { callCount: true, detailed: true });
  } catch {
    return untraced();
  }
  return {
    keep(testFile = events.nested) {
      events.emit('tracing');
      watchChildren();
      const testFiles = testFile && testFile !== '1' ? [testFile] : [];
      // Some runners start their tests, or end them, in a listener of their own.
      const { emit } = process;
      process.emit = function (name, ...args) {
        try {
          return emit.call(this, name, ...args);
        } finally {
          if (name === 'exit') events.safely(report)(session, testFiles);
        }
      };
    },
  };
}

// A child with an environment of its own runs without the hook.
function watchChildren() {
  if (!events.coverage) return;
  const childProcess = require('child_process');
  const check = (options) => {
    const env = options && options.env;
    if (env && !(env.RALPH_RESULTS && String(env.NODE_OPTIONS).includes(events.scratch))) events.emit('untraced');
  };
  const watch = (owner, name) => {
    owner[name] = new Proxy(owner[name], {
      apply(original, self, args) {
        args.forEach(events.safely(check));
        return Reflect.apply(original, self, args);
      },
    });
  };
  watch(childProcess.ChildProcess.prototype, 'spawn');
  for (const name of ['spawnSync', 'execSync', 'execFileSync']) watch(childProcess, name);
}

function report(session, testFiles) {
  session.post('Profiler.takePreciseCoverage', (error, coverage) => {
    if (error) return;
    for (const { url, functions } of coverage.result) {
      const file = url.startsWith('file:') ? fileURLToPath(url) : url;
      if (events.isSource(file)) events.emit('lines', { file, testFiles, ...sample(file, functions) });
    }
    events.emit('traced');
  });
  session.disconnect();
}

function sample(file, functions) {
  let source;
  try {
    source = readFileSync(file, 'utf8');
  } catch {
    return { partial: true };
  }
  const ranges = functions.flatMap((f) => f.ranges).sort((a, b) => a.startOffset - b.startOffset || b.endOffset - a.endOffset);
  if (ranges[0].startOffset !== 0 || ranges[0].endOffset !== source.length) return { partial: true };
  const ran = new Uint8Array(source.length);
  for (const range of ranges) ran.fill(range.count > 0 ? 1 : 0, range.startOffset, range.endOffset);

  const lines = { run: [], notRun: [] };
  let offset = 0;
  withoutComments(source).split('\n').forEach((text, index) => {
    const words = [...text.matchAll(/[^\s{}()[\];,]+/g)].filter(([word]) => !/^(else|try|finally)$/.test(word));
    if (words.length > 0) lines[words.some((word) => ran[offset + word.index]) ? 'run' : 'notRun'].push(index + 1);
    offset += text.length + 1;
  });
  return lines;
}

// Blanks the comments that start a line or follow a brace, and keeps every offset.
function withoutComments(source) {
  return source.replace(/(?:^|[{};])[ \t]*(?:\/\/.*|\/\*[^]*?\*\/)/gm, (comment) => comment.replace(/[^\n]/g, ' '));
}

// Returns the settings of an Istanbul reporter that hands over a runner's own coverage, given the folder of its reports.
function lcovReporter(folder) {
  const file = `${events.unique}.lcov`;
  events.emit('tracing');
  process.once('exit', () => existsSync(file) && events.emit('traced'));
  watchChildren();
  return ['lcovonly', { file: path.relative(folder, file), projectRoot: events.root }];
}

module.exports = { trace, untraced, watchChildren, lcovReporter };
