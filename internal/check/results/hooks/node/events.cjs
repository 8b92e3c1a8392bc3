// What the hooks of all runners share: the file of events, and which tests are wanted.
'use strict';
const fs = require('fs');
const path = require('path');
const { inspect } = require('util');

// Tests replace these.
const { openSync, writeSync } = fs;
const { stringify } = JSON;

const scratch = process.env.RALPH_RESULTS;
const root = process.env.RALPH_RESULTS_ROOT;
const unique = `${scratch}/out/node-${process.pid}-${process.hrtime.bigint()}`;
let descriptor;

function emit(kind, fields) {
  try {
    if (descriptor === undefined) descriptor = openSync(`${unique}.events`, 'a');
    writeSync(descriptor, stringify({ kind, language: 'node', ...fields }) + '\n');
  } catch {
    // A process that may not write is unmeasured.
  }
}

function result(status, file, names, message) {
  emit(status, { file, name: names.filter(Boolean).join(' > '), message: String(message || '').slice(0, 8192) });
}

// Returns an error's text. Where that may lack the compared values, they come before the rest of it.
function describe(error) {
  if (!error || typeof error.message !== 'string') return typeof error === 'string' ? error : inspect(error);
  const text = error.name && !/^(Assertion)?Error$/.test(error.name) ? `${error.name}: ${error.message}` : error.message;
  if (error.actual === undefined && error.expected === undefined) return text;
  const show = (value) => inspect(value, { depth: 4, breakLength: Infinity }).slice(0, 300);
  const [first, ...rest] = text.split('\n');
  return [first.slice(0, 300), `expected: ${show(error.expected)}`, `actual: ${show(error.actual)}`, ...rest].join('\n');
}

const selection = `${scratch}/only/node`;
const only = fs.existsSync(selection) ? fs.readFileSync(selection, 'utf8').split('\n').filter(Boolean) : undefined;

// A wanted TypeScript file may run as its compiled copy, in another folder.
function wanted(file) {
  const stem = (name) => path.parse(name).name;
  return !only || only.some((name) => name === file || (/\.[cm]?tsx?$/.test(name) && /\.[cm]?js$/.test(file) && stem(name) === stem(file)));
}

// Returns the wanted items, or all if there is none: a runner fails when it has nothing to run.
function select(items, fileOf) {
  const chosen = items.filter((item) => wanted(fileOf(item)));
  return chosen.length > 0 ? chosen : items;
}

// Tells the processes that this one starts that their tests are not the gate's.
function enter(testFile) {
  process.env.RALPH_RESULTS_NESTED = testFile || '1';
}

// Wraps a listener so that its own failure cannot fail a test.
function safely(listener) {
  return (...args) => {
    try {
      listener(...args);
    } catch {
      // The result is then missing.
    }
  };
}

module.exports = {
  scratch, root, unique, only, emit, result, describe, wanted, select, enter, safely,
  nested: process.env.RALPH_RESULTS_NESTED,
  coverage: Boolean(process.env.RALPH_RESULTS_COVERAGE),
  isSource: (file) => file.startsWith(`${root}/`) && !file.slice(root.length).includes('/node_modules/'),
};
