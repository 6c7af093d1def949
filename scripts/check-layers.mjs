// Checks the structure of src/, or of the folder given: the order of its layers, that no imports of code form a cycle,
// that only dialects/ names a provider's routes and events, and that only core/modes.ts compares a mode with a name.
import { readdirSync, readFileSync } from "node:fs";
import { join, posix, sep } from "node:path";
import { parseSync, Visitor } from "oxc-parser";

/** Each may import only from those before it. `index.ts` is the package's main entry. */
const LAYERS = [
  "core",
  "matching",
  "redaction",
  "store",
  "dialects",
  "transcript",
  "format-1",
  "runs",
  "explain",
  "replay",
  "config",
  "client",
  "evals",
  "upkeep",
  "viewer",
  "server",
  "harness",
  "vitest",
  "cli",
  "index.ts",
];

const PROVIDER_NAMES = [
  /\/(responses|conversations|chat\/completions|completions|embeddings|v1\/messages)\b/,
  /\b(chat\.completion|previous_response_id)\b/,
  /\bresponse\.(create|created|queued|in_progress|completed|incomplete|failed|(output|content|reasoning|refusal|function_call)\w*\.\w+)\b/,
];

const MODES_FILE = "core/modes.ts";
const MODES = JSON.parse(
  /MODES = (\[.*?\])/.exec(readFileSync(new URL(`../src/${MODES_FILE}`, import.meta.url), "utf8"))[1],
);

const importsOpenAi = ({ imports }) => imports.some(({ text }) => /^openai($|\/)/.test(text));

/** Code that speaks to a provider's SDK has to use its words. In evals/, it may get the client from a file that it imports. */
function mayNameProviders(file, sources) {
  if (!file.startsWith("evals/")) return /^(dialects|format-1\/key|harness\/agents)\//.test(file);
  const imported = localImports(file, sources).map(({ target }) => target);
  return [file, ...imported].some((name) => importsOpenAi(sources.get(name)));
}

/** A message may tell the user about a route. */
const isSentence = (text) => text.trim().split(/\s+/).length >= 6;

/** A file's imports, and its other strings, patterns and names, each with its line. Comments are left out. */
function readSource(path) {
  const code = readFileSync(path, "utf8");
  const { program, errors } = parseSync(path, code);
  if (errors.length > 0) throw new Error(`${path} cannot be parsed: ${errors[0].message}`);
  const imports = new Map();
  const words = [];
  const modeTests = [];
  const at = ({ start }, text) => ({ text, line: () => code.slice(0, start).split("\n").length });
  const addImport = ({ type, source, importKind, exportKind }) => {
    const text = source?.value ?? source?.quasis?.[0].value.cooked;
    const isTypeOnly = type === "TSImportType" || (importKind ?? exportKind) === "type";
    if (text) imports.set(source, { ...at(source, text), isTypeOnly });
  };
  const addComparison = (subject, name) => {
    // Other settings, such as an image's detail, can be "auto" too.
    const isMode = /mode/i.test(code.slice(subject.start, subject.end));
    if (isMode && MODES.includes(name?.value)) modeTests.push(at(name, name.value));
  };
  new Visitor({
    BinaryExpression({ left, right }) {
      addComparison(left, right);
      addComparison(right, left);
    },
    SwitchStatement({ discriminant, cases }) {
      for (const { test } of cases) addComparison(discriminant, test);
    },
    ImportDeclaration: addImport,
    ImportExpression: addImport,
    ExportAllDeclaration: addImport,
    ExportNamedDeclaration: addImport,
    TSImportType: addImport,
    Identifier: (node) => words.push(at(node, node.name)),
    TemplateLiteral: (node) =>
      imports.has(node) || words.push(at(node, node.quasis.map(({ value }) => value.raw).join("…"))),
    Literal: (node) =>
      imports.has(node) ||
      words.push(at(node, node.regex?.pattern.replaceAll("\\", "") ?? String(node.value))),
  }).visit(program);
  return { imports: [...imports.values()], words, modeTests };
}

/** The imports that lead to other files of `sources`. */
function localImports(file, sources) {
  return sources.get(file).imports.flatMap(({ text, line, isTypeOnly }) => {
    const stem = posix.join(posix.dirname(file), text).replace(/\.(js|tsx?)$/, "");
    const target = text.startsWith(".") && [`${stem}.ts`, `${stem}.tsx`].find((name) => sources.has(name));
    return target ? [{ target, line, isTypeOnly }] : [];
  });
}

const layerOf = (file) => file.split("/")[0];

function* layerProblems(sources) {
  for (const file of sources.keys()) {
    const rank = LAYERS.indexOf(layerOf(file));
    if (rank === -1) {
      yield `${file} is in no layer. Move it, or add its folder to LAYERS in scripts/check-layers.mjs.`;
      continue;
    }
    for (const { target, line } of localImports(file, sources)) {
      if (LAYERS.indexOf(layerOf(target)) > rank)
        yield `${file}:${line()} imports ${target}, from a later layer. Move what both need to ${layerOf(file)}/ or earlier.`;
    }
  }
}

/** An import of types alone is gone when the code runs, so it cannot upset the order in which files load. */
function* cycleProblems(sources) {
  const visited = new Set();
  function* visit(file, path) {
    if (path.includes(file))
      yield `Import cycle: ${[...path.slice(path.indexOf(file)), file].join(" -> ")}. Move what they share to one of them.`;
    if (visited.has(file)) return;
    visited.add(file);
    for (const { target, isTypeOnly } of localImports(file, sources))
      if (!isTypeOnly) yield* visit(target, [...path, file]);
  }
  for (const file of sources.keys()) yield* visit(file, []);
}

function* providerProblems(sources) {
  for (const [file, source] of sources) {
    if (mayNameProviders(file, sources)) continue;
    for (const { text, line } of source.words) {
      const name = PROVIDER_NAMES.map((pattern) => pattern.exec(text)?.[0]).find(Boolean);
      if (name && !isSentence(text))
        yield `${file}:${line()} names "${name}", which is a provider's. Ask its dialect instead.`;
    }
  }
}

function* modeProblems(sources) {
  for (const [file, { modeTests }] of sources) {
    if (file === MODES_FILE) continue;
    for (const { text, line } of modeTests)
      yield `${file}:${line()} compares a mode with "${text}". Ask ${MODES_FILE} what the mode means instead.`;
  }
}

const root = process.argv[2] ?? "src";
const files = readdirSync(root, { recursive: true }).filter((file) => /\.tsx?$/.test(file));
const sources = new Map(
  files.sort().map((file) => [file.replaceAll(sep, "/"), readSource(join(root, file))]),
);
const problems = new Set([
  ...layerProblems(sources),
  ...cycleProblems(sources),
  ...providerProblems(sources),
  ...modeProblems(sources),
]);
for (const problem of problems) console.error(problem);
console.log(`Checked the layers of ${sources.size} files in ${root}. Problems: ${problems.size}.`);
if (problems.size > 0) process.exitCode = 1;
