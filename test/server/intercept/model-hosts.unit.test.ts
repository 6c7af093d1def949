import { expect, test } from "vitest";
import { isProviderHost } from "../../../src/dialects/shapes.ts";
import { isRegistry } from "../../../src/server/intercept/installers.ts";
import { isUpstreamAddress } from "../../../src/server/intercept/model-hosts.ts";

test.for([
  "api.openai.com",
  "api.anthropic.com.",
  "second.openai.azure.com",
  "generativelanguage.googleapis.com",
  "us-central1-aiplatform.googleapis.com",
  "bedrock-runtime.eu-west-1.amazonaws.com",
  "openrouter.ai",
  "api.groq.com",
  "router.huggingface.co",
])("%s is a model's host", (host) => {
  expect(isProviderHost(new URL(`https://${host}`))).toBe(true);
});

test.for([
  "play.googleapis.com",
  "storage.googleapis.com",
  "s3.amazonaws.com",
  "huggingface.co",
  "metrics.test",
])("%s is no model's host", (host) => {
  expect(isProviderHost(new URL(`https://${host}`))).toBe(false);
});

test.for([
  ["http://localhost:8000", true],
  ["http://[::1]:8000", true],
  ["http://0.0.0.0:8000", true],
  ["http://127.0.0.1:8001", false],
  ["https://gateway.test/other", true],
  ["https://gateway.test:8443", false],
])("%s is an upstream's address: %s", ([url, isUpstream]) => {
  const settings = {
    upstream: "http://127.0.0.1:8000/v1",
    upstreams: { gateway: "https://gateway.test/v1" },
    providers: [],
    providerUrls: {},
  };
  expect(isUpstreamAddress(new URL(url), settings)).toBe(isUpstream);
});

test.for([
  [{ COREPACK_NPM_REGISTRY: "https://packages.test/npm" }, true],
  [{ PIP_EXTRA_INDEX_URL: "https://a.test/simple https://ada:pw@packages.test/simple" }, true],
  [{ GOPROXY: "https://packages.test,direct" }, true],
  [{ SCHEMA_REGISTRY: "https://packages.test" }, false],
])("%j names a package registry: %s", ([env, isNamed]) => {
  expect(isRegistry(new URL("https://packages.test"), env)).toBe(isNamed);
});
