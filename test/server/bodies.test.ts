import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { toFile } from "openai";
import { expect, test } from "vitest";
import { rawRequest } from "../support/raw-request.ts";
import { proxy, recordingsIn, temporaryDir, upstream } from "../support/setting.ts";
import { sendJson } from "../support/upstream.ts";

const json = Buffer.from(JSON.stringify({ model: "gpt-5", input: "Hello" }));

/** Node 20 cannot compress zstd, so frames are laid out by hand (RFC 8878): raw blocks, or runs of one byte. */
function zstdFrame(blocks) {
  const encoded = blocks.map(({ bytes, repeat }, index) => {
    const header = Buffer.alloc(3);
    header.writeUIntLE(
      ((repeat ?? bytes.length) << 3) | (repeat ? 2 : 0) | Number(index === blocks.length - 1),
      0,
      3,
    );
    return Buffer.concat([header, bytes]);
  });
  return Buffer.concat([Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0x00, 0x38]), ...encoded]);
}
const encodings = {
  gzip: gzipSync(json),
  deflate: deflateSync(json),
  br: brotliCompressSync(json),
  zstd: zstdFrame([{ bytes: json }]),
};
const as = (encoding) => ({ headers: { "content-encoding": encoding } });

test.for(Object.keys(encodings))("a request sent plain and as %s has one key", async (encoding) => {
  const dir = temporaryDir();
  const live = await upstream();
  await (await proxy({ dir, upstream: live.url })).post(encodings[encoding], as(encoding));
  expect(live.requests[0].body.input).toBe("Hello");
  expect((await (await proxy({ dir })).post(json)).headers.get("x-respool")).toBe("replayed");
});

test.for(Object.keys(encodings))("corrupt or cut-off %s data is a 400", async (encoding) => {
  const { post } = await proxy({ dir: temporaryDir() });
  for (const bytes of [Buffer.from("not compressed at all"), encodings[encoding].subarray(0, 15)]) {
    const reply = await post(bytes, as(encoding));
    expect([reply.status, (await reply.json()).error.code]).toEqual([400, "respool_bad_body"]);
  }
});

test("an unknown encoding is a 415 that lists the known ones", async () => {
  const reply = await (await proxy({ dir: temporaryDir() })).post(json, as("lzma"));
  expect(reply.status).toBe(415);
  expect(await reply.text()).toContain("zstd");
});

test("a body past the size limit is a 413, before it is sent and after decompression", async () => {
  const { url, post } = await proxy({ dir: temporaryDir() });
  const declared = await rawRequest(`${url}/responses`, {
    headers: { "content-length": 2 ** 30 },
    unfinished: true,
  });
  expect([declared.status, declared.text]).toEqual([413, expect.stringContaining("256 MiB")]);
  const bomb = zstdFrame(Array(80_000).fill({ bytes: Buffer.from("a"), repeat: 2 ** 17 }));
  expect((await post(bomb, as("zstd"))).status).toBe(413);
});

test("JSON past the depth limit is a 400, and just inside it replays", async () => {
  const dir = temporaryDir();
  const nested = (depth) => `{"input":"x","deep":${"[".repeat(depth)}${"]".repeat(depth)}}`;
  const { post } = await proxy({ dir, upstream: (await upstream()).url });
  const refused = await post(nested(500_000));
  expect([refused.status, await refused.text()]).toEqual([400, expect.stringContaining("200 levels")]);
  await post(nested(199));
  expect((await (await proxy({ dir })).post(nested(199))).headers.get("x-respool")).toBe("replayed");
});

test("an upload matches across multipart boundaries, and misses when its file changes", async () => {
  const dir = temporaryDir();
  const live = await upstream(({ response }) => sendJson(response, { text: "Heard it." }));
  const transcribe = async ({ openai }, bytes) =>
    openai.audio.transcriptions.create({
      model: "whisper-1",
      file: await toFile(Buffer.from(bytes), "a.wav"),
    });
  await transcribe(await proxy({ dir, upstream: live.url }), [0xff, 0, 0xfe]);
  expect(live.requests[0].bytes.includes(Buffer.from([0xff, 0, 0xfe]))).toBe(true);

  const replaying = await proxy({ dir });
  await expect(transcribe(replaying, [0xff, 1, 0xfe])).rejects.toThrow("file.base64");
  expect(await transcribe(replaying, [0xff, 0, 0xfe])).toEqual({ text: "Heard it." });
});

test("binary audio, embeddings, empty replies and a route that does not exist yet all replay", async () => {
  const dir = temporaryDir();
  const audio = Buffer.from(Array.from({ length: 1024 }, (_, index) => index % 256));
  const live = await upstream(({ path, method, response }) => {
    if (path === "/v1/audio/speech") response.writeHead(200, { "content-type": "audio/mpeg" }).end(audio);
    else if (path === "/v1/embeddings") sendJson(response, { data: [{ embedding: [0.5, -1] }] });
    else if (method === "DELETE") response.writeHead(204).end();
    else response.writeHead(201, { "content-type": "text/plain" }).end("\ufeffmade\r\n");
  });
  const useAll = async ({ openai, post, url }, query) => [
    Buffer.from(
      await (await openai.audio.speech.create({ model: "tts-1", voice: "ash", input: "Hi" })).arrayBuffer(),
    ),
    (await openai.embeddings.create({ model: "e", input: "Hi", encoding_format: "float" })).data[0].embedding,
    (await fetch(`${url}/holograms/7`, { method: "DELETE" })).status,
    Buffer.from(await (await post("not JSON", { method: "PUT", path: `/holograms?${query}` })).arrayBuffer()),
  ];
  const expected = [audio, [0.5, -1], 204, Buffer.from("\ufeffmade\r\n")];
  expect(await useAll(await proxy({ dir, upstream: live.url }), "a=1&b=2")).toEqual(expected);
  expect(await useAll(await proxy({ dir }), "b=2&a=1")).toEqual(expected);
  expect(recordingsIn(dir)).toHaveLength(4);
});

test("a reply that the upstream compressed is stored and served plain", async () => {
  const dir = temporaryDir();
  const live = await upstream(({ response }) => {
    response
      .writeHead(200, { "content-type": "application/json", "content-encoding": "gzip" })
      .end(encodings.gzip);
  });
  expect(await (await (await proxy({ dir, upstream: live.url })).post(json)).text()).toBe(json.toString());
  expect(await (await (await proxy({ dir })).post(json)).text()).toBe(json.toString());
});
