// The features that every provider gets from its dialect, tried on the routes of Vertex AI, Interactions and Ollama.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { callProxy } from "../../src/client/proxy.ts";
import { withRunScope } from "../../src/client/scope.ts";
import { stub } from "../../src/client/stub.ts";
import { readTurn } from "../../src/dialects/index.ts";
import { exchange, harEntry, harOf } from "../support/cassettes.ts";
import { respool } from "../support/cli.ts";
import { interceptor } from "../support/intercept.ts";
import { proxy, temporaryDir, upstream } from "../support/setting.ts";
import { sendJson } from "../support/upstream.ts";
import { imported } from "../upkeep/import/support.ts";
import interactions from "./interactions/sample.ts";
import ollama from "./ollama/sample.ts";
import claude from "./vertex-claude/sample.ts";
import gemini from "./vertex-gemini/sample.ts";

const APIS = {
  "Gemini on Vertex AI": {
    sample: gemini,
    origin: "https://aiplatform.googleapis.com",
    edit: { systemInstruction: { parts: [{ text: "Be brief." }] } },
  },
  "Claude on Vertex AI": {
    sample: claude,
    origin: "https://us-east5-aiplatform.googleapis.com",
    edit: { system: "Be brief." },
  },
  Interactions: {
    sample: interactions,
    origin: "https://generativelanguage.googleapis.com",
    edit: { system_instruction: "Be brief." },
  },
  Ollama: { sample: ollama, origin: "http://localhost:11434", edit: { options: { temperature: 0 } } },
};

const ownPath = ({ path }) => path.replace("/v1/api/", "/api/");

const send = (url, request) =>
  fetch(url.replace(/\/v1$/, `/u/${request.upstream}${ownPath(request)}`), {
    method: "POST",
    body: JSON.stringify(request.body),
  });

describe.each(Object.entries(APIS))("%s", (_title, { sample, origin, edit }) => {
  const request = sample.request("Where?");

  async function importedInto(dir) {
    const fields = {
      url: origin + ownPath(request),
      sent: JSON.stringify(request.body),
      reply: JSON.stringify(sample.reply("Oslo")),
    };
    await imported(harOf([harEntry(exchange("", "", fields))]), { dir });
    return dir;
  }

  test("a stub reads as the same reply, plain and streamed", async () => {
    const root = (await proxy({ dir: temporaryDir() })).url.replace(/\/v1$/, "");
    const { id, url } = await callProxy(root, "runs", { session: "s", capture: true });
    for (const stream of [undefined, true]) {
      const reply = {
        reasoning: "Let me see.",
        text: "One moment.",
        toolCalls: [{ name: "weather", input: { city: "Oslo" } }],
      };
      await withRunScope({ proxy: root, runId: id }, () => stub(reply));
      await (await send(url, sample.request("Where?", stream))).text();
    }
    const { entries } = await callProxy(root, `runs/${id}/finish`, { passed: true });
    const output = [
      { text: "Let me see." },
      { text: "One moment." },
      { name: "weather", arguments: '{"city":"Oslo"}' },
    ];
    expect(entries.map(({ recording }) => readTurn(recording))).toMatchObject([{ output }, { output }]);
  });

  test("an imported call replays, and its answer is accepted for an edited set-up but for no other question", async () => {
    const { url } = await proxy({ dir: await importedInto(temporaryDir()), mode: "accept", repeat: "cycle" });
    const outcomeOf = async (asked) => (await send(url, asked)).headers.get("x-respool");
    expect(await outcomeOf(request)).toBe("replayed");
    const other = await proxy({ dir: await importedInto(temporaryDir()), mode: "accept" });
    expect(
      (await send(other.url, { ...request, body: { ...request.body, ...edit } })).headers.get("x-respool"),
    ).toBe("accepted");
    expect(await outcomeOf(sample.request("When?"))).toBe("miss");
  });

  test("compare asks another model at the provider's own path", async () => {
    const cwd = temporaryDir();
    await importedInto(join(cwd, "recordings"));
    const api = await upstream(({ response }) => sendJson(response, sample.reply("Bergen")));
    const address = new URL(api.url).origin;
    const env = {
      GOOGLE_VERTEX_BASE_URL: address,
      GOOGLE_GEMINI_BASE_URL: address,
      OLLAMA_HOST: address,
      RESPOOL_API_KEY_VERTEX: "token",
      GEMINI_API_KEY: "key",
    };
    const { stdout, stderr } = await respool(["compare", "--provider", request.upstream, "--model", "next"], {
      cwd,
      env,
    });
    expect(stdout, stderr).toContain("Bergen");
    const [{ path, body }] = api.requests;
    expect(path).toBe(body.model === "next" ? ownPath(request) : request.path.replace(/[^/]+(?=:)/, "next"));
  });
});

test("what was recorded under intercept replays once its host is a provider's", async () => {
  const dir = temporaryDir();
  const api = await upstream(({ response }) => sendJson(response, ollama.reply("Oslo")));
  const address = new URL(api.url).origin;
  const init = { method: "POST", body: JSON.stringify(ollama.request("Where?").body) };
  const recorder = await interceptor({ dir, intercept: ["127.0.0.1"], mode: "auto" });
  await (await recorder.fetch(`${address}/api/chat`, init)).text();
  const { env } = await proxy({ dir, intercept: ["127.0.0.1"], upstreams: { ollama: address } });
  expect((await fetch(`${env.OLLAMA_HOST}/api/chat`, init)).headers.get("x-respool")).toBe("replayed");
});
