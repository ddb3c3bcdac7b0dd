// Has Jest, Vitest and mocha record each test's result for crew. Every node process of a check loads this first.
'use strict';
const fs = require('fs');
const path = require('path');

const results = (ending) => path.join(__dirname, 'results', `${process.pid}.${ending}`);
const readSelection = () => JSON.parse(fs.readFileSync(path.join(__dirname, 'selection.json'), 'utf8'));
const given = process.argv.slice(2);
const gives = (...flags) => given.some((word) => flags.includes(word.split('=')[0]));

function addArguments(words) {
  const end = process.argv.indexOf('--');
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...words);
}

// Both write the same report. One that stays empty shows that the runner never came to its end.
function askForReport(flags) {
  const { files, stops_early } = readSelection();
  fs.writeFileSync(results('json'), '');
  addArguments([...flags, ...(stops_early ? ['--bail=1'] : []), ...files.map((file) => path.basename(file))]);
}

function joinJest() {
  if (!gives('--outputFile', '--listTests', '--showConfig', '--clearCache')) {
    askForReport(['--json', `--outputFile=${results('json')}`]);
  }
}

function joinVitest() {
  if (!gives('--outputFile', '--outputFile.json', 'list', 'bench', 'init')) {
    const usual = gives('--reporter') ? [] : ['--reporter=default'];
    askForReport([...usual, '--reporter=json', `--outputFile.json=${results('json')}`]);
  }
}

function joinMocha(program) {
  const loaded = require(path.join(program, '..', '..'));
  const { Runner } = loaded.Runner ? loaded : loaded.default;
  const { names, stops_early } = readSelection();
  // Tests replace these.
  const [{ openSync, writeSync }, { stringify }] = [fs, JSON];
  let file, outermost;
  const record = (fields) => writeSync(file, `${stringify({ runner: 'mocha', ...fields })}\n`);
  const note = (test, result, error) => {
    const suite = test.titlePath().slice(0, -1).join(' ');
    record({ suite, name: test.title, result, message: error ? `${error.name}: ${error.message}`.slice(0, 300) : '' });
  };
  const emit = Runner.prototype.emit;
  Runner.prototype.emit = function (event, test, error) {
    if (event === 'start' && !outermost) {
      [outermost, file] = [this, openSync(results('jsonl'), 'a')];
      process.env.CREW_INSIDE_TEST = '1';
      record({ run: 'began' });
    } else if (this === outermost && event === 'end') {
      record({ run: 'ended' });
    } else if (this === outermost && ['pass', 'fail', 'pending'].includes(event)) {
      note(test, { pass: 'passed', fail: 'failed', pending: 'skipped' }[event], error);
    }
    return emit.apply(this, arguments);
  };
  if (stops_early) addArguments(['--bail']);
  if (names.length > 0 && !gives('--grep', '-g', '--fgrep', '-f')) {
    addArguments([`--grep=(${names.map((name) => name.replace(/[^\w ]/g, '.')).join('|')})$`]);
  }
}

// What a test starts is the test's own business.
if (process.argv[1] && !process.env.CREW_INSIDE_TEST && !gives('--version', '--help')) {
  const program = fs.existsSync(process.argv[1]) ? fs.realpathSync(process.argv[1]) : '';
  if (/\/mocha\/(bin\/_?mocha|lib\/cli\/cli)(\.[cm]?js)?$/.test(program)) {
    joinMocha(program.replace('/lib/cli/', '/bin/'));
  } else if (/\/(jest|jest-cli)\/bin\/jest\.js$|\/vitest\/vitest\.mjs$/.test(program)) {
    process.env.CREW_INSIDE_TEST = '1';
    (program.endsWith('jest.js') ? joinJest : joinVitest)();
  }
}
