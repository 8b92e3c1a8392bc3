// The project's sequencer for Jest, given only the wanted files.
'use strict';
const events = require('./events.cjs');

const loaded = require(require('./jest.cjs').sequencer);

module.exports = class extends (loaded.default || loaded) {
  sort(tests) {
    return super.sort(events.select(tests, (test) => test.path));
  }
};
