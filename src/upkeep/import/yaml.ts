import { Composer, type CST, isAlias, isMap, isScalar, isSeq, Lexer, Parser, type Scalar } from "yaml";
import { isObject } from "../../core/json/values.js";
import {
  badCassette,
  inMib,
  MAX_BYTES,
  MAX_DEPTH,
  MAX_YAML_TOKENS,
  overLimit,
  RESTORE,
  tooDeep,
} from "./limits.js";

/** The part of the lexer that its types keep private. Should it be renamed, the standard's rule applies again. */
interface QuoteLexing {
  indentNext: number;
  parseQuotedScalar(): Generator<string, string>;
}

/** PyYAML takes any indentation inside quotes, tabs included, where the standard asks for spaces. */
function lexerLikePyYaml(): Lexer {
  const lexer = new Lexer();
  const inner = lexer as unknown as QuoteLexing;
  const { parseQuotedScalar } = inner;
  inner.parseQuotedScalar = function* () {
    const { indentNext } = this;
    this.indentNext = 0;
    const state = yield* parseQuotedScalar.call(this);
    this.indentNext = indentNext;
    return state;
  };
  return lexer;
}

/** Depth is checked here, since composing recurses and an overflow there can abort the process. */
function* syntaxOf(text: string): Generator<CST.Token> {
  const lexemes: string[] = [];
  for (const lexeme of lexerLikePyYaml().lex(text)) {
    if (lexemes.push(lexeme) > MAX_YAML_TOKENS)
      throw overLimit("Its YAML is", `${MAX_YAML_TOKENS.toLocaleString("en")} tokens`);
  }
  const parser = new Parser();
  for (const lexeme of lexemes) {
    yield* parser.next(lexeme);
    if (parser.stack.length > MAX_DEPTH) throw tooDeep();
  }
  yield* parser.end();
}

/**
 * Types a scalar by the forms that PyYAML writes. Neither standard schema fits what it leaves unquoted:
 * YAML 1.1 would read the key `n` as false, and 1.2 the strings `089` and `1e5` as numbers.
 */
function scalarValue({ source = "", tag, type }: Scalar): unknown {
  // Ruby writes `!binary`, the others `!!binary`.
  if (tag && /[!:]binary$/.test(tag)) return Buffer.from(source, "base64");
  if (type !== "PLAIN" || (tag && !/:(int|float|bool|null)$/.test(tag))) return source;
  if (/^(null|Null|NULL|~|)$/.test(source)) return null;
  if (/^(true|True|TRUE|false|False|FALSE)$/.test(source)) return source.toLowerCase() === "true";
  if (/^-?\d+\.\d*(e[-+]\d+)?$/i.test(source)) return Number(source);
  if (!/^-?(0|[1-9]\d{0,99})$/.test(source)) return source;
  return Number.isSafeInteger(Number(source)) ? Number(source) : BigInt(source);
}

/** Builds plain values, charging each alias the full size of what it stands for. Tags never run anything. */
class Values {
  readonly #anchors = new Map<string, { value: unknown; nodes: number; length: number; height: number }>();
  #nodes = 0;
  #length = 0;
  #deepest = 0;

  of(node: unknown, depth: number): unknown {
    if (isAlias(node)) {
      const target = this.#anchors.get(node.source);
      if (!target) throw badCassette("It has a YAML alias with no finished anchor before it", RESTORE);
      this.#charge(target.nodes, target.length, depth + target.height);
      return target.value;
    }
    if (!isScalar(node) && !isSeq(node) && !isMap(node)) return null;
    const before = { nodes: this.#nodes, length: this.#length, deepest: this.#deepest };
    this.#deepest = 0;
    this.#charge(1, isScalar(node) ? (node.source?.length ?? 0) : 0, depth);
    let value: unknown;
    if (isScalar(node)) value = scalarValue(node);
    else if (isSeq(node)) value = node.items.map((item) => this.of(item, depth + 1));
    else value = this.#object(node.items, depth + 1);
    if (node.anchor) {
      const [nodes, length] = [this.#nodes - before.nodes, this.#length - before.length];
      this.#anchors.set(node.anchor, { value, nodes, length, height: this.#deepest - depth });
    }
    this.#deepest = Math.max(this.#deepest, before.deepest);
    return value;
  }

  #object(pairs: { key: unknown; value: unknown }[], depth: number): object {
    const merged: object[] = [];
    const own = pairs.flatMap((pair): [string, unknown][] => {
      const [key, value] = [this.of(pair.key, depth), this.of(pair.value, depth)];
      if (key === "<<" && isScalar(pair.key) && pair.key.type === "PLAIN") {
        for (const source of [value].flat().filter(isObject)) merged.push(source);
        return [];
      }
      return [[isObject(key) || Array.isArray(key) ? "?" : String(key), value]];
    });
    return Object.fromEntries([...merged.reverse().flatMap((source) => Object.entries(source)), ...own]);
  }

  #charge(nodes: number, length: number, depth: number): void {
    this.#nodes += nodes;
    this.#length += length;
    this.#deepest = Math.max(this.#deepest, depth);
    if (depth > MAX_DEPTH) throw tooDeep();
    if (this.#nodes > MAX_YAML_TOKENS || this.#length > MAX_BYTES) {
      const limit = `${MAX_YAML_TOKENS.toLocaleString("en")} values or ${inMib(MAX_BYTES)}`;
      throw overLimit("With its YAML aliases expanded it is", limit);
    }
  }
}

export function parseYaml(text: string): unknown {
  const composer = new Composer({ schema: "failsafe", resolveKnownTags: false, uniqueKeys: false });
  const documents = [...composer.compose(syntaxOf(text), true, text.length)];
  const [error] = documents.flatMap(({ errors }) => errors);
  if (error) {
    const line = text.slice(0, error.pos[0]).split("\n").length;
    const problem = error.code.toLowerCase().replaceAll("_", " ");
    throw badCassette(`It is not valid YAML at line ${line} (${problem})`, RESTORE);
  }
  const values = new Values();
  const filled = documents.map(({ contents }) => values.of(contents, 0)).filter((value) => value !== null);
  if (filled.length > 1) throw badCassette("It holds several YAML documents", "Give each a file of its own.");
  return filled[0];
}
