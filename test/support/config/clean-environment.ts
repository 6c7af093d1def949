import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";

// The developer's shell and CI must not choose modes, keys or network routes for the tests.
for (const name of Object.keys(process.env)) {
  if (
    /^(CI$|GITHUB_STEP_SUMMARY|OPENAI_|ANTHROPIC_|AWS_|AZURE_|GEMINI_|GOOGLE_|OLLAMA_|CLOUD_ML_|VITEST_EVALS_|RESPOOL_(?!TRAFFIC|CHROMIUM|PYTHON|SCREENSHOTS))|^(https?|no)_proxy$/i.test(
      name,
    )
  ) {
    delete process.env[name];
  }
}
// Every Node process would parse these certificates as it starts, which triples the time that a start takes.
delete process.env.NODE_EXTRA_CA_CERTS;
process.env.OPENAI_AGENTS_DISABLE_TRACING = "1";
process.env.METADATA_SERVER_DETECTION = "none";
// No AWS client may find the developer's profiles, or ask a metadata service.
process.env.AWS_CONFIG_FILE = join(tmpdir(), "respool-no-such-file");
process.env.AWS_SHARED_CREDENTIALS_FILE = process.env.AWS_CONFIG_FILE;
process.env.AWS_EC2_METADATA_DISABLED = "true";
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";

// Tests and their children keep their catalogs out of the developer's cache.
const cache = join(tmpdir(), `respool-cache-${randomUUID()}`);
process.env.XDG_CACHE_HOME = cache;
afterAll(() => rmSync(cache, { recursive: true, force: true, maxRetries: 10 }));
