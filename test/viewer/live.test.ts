import { describe, test } from "vitest";
import { proxy, temporaryDir, upstream } from "../support/setting.ts";
import { countOf, hasBrowser, screenshot, textOf, textsOf, useBrowser } from "./browser.ts";

const pageOf = ({ url }) => new URL("/_respool/ui#view=live", url).href;
const ask = (instructions) => ({ model: "gpt-5", instructions, input: "Where is order 41?" });

describe.skipIf(!hasBrowser)("the viewer of a running proxy", () => {
  const open = useBrowser();

  test("shows traffic as it arrives, and the session that it recorded", async () => {
    const live = await proxy({ dir: temporaryDir(), upstream: (await upstream()).url, repeat: "cycle" });
    const page = await open(pageOf(live));
    await textOf(page, "main .empty").toContain("Requests appear here");

    await (await live.post(ask("Be brief."))).text();
    await textsOf(page, "table.traffic .badge").toEqual(["recorded"]);
    await (await live.post(ask("Be brief."))).text();
    await textsOf(page, "table.traffic .badge").toEqual(["replayed", "recorded"]);
    await countOf(page, 'a[data-list="sessions"]').toBe(1);

    await live.close();
    await textOf(page, 'main [role="status"]').toContain("The proxy has stopped");
  });

  test("counts stubs in its totals", async () => {
    const live = await proxy({ dir: temporaryDir() });
    const page = await open(pageOf(live));
    await fetch(new URL("/_respool/stubs", live.url), { method: "POST", body: '{"reply":{"text":"No"}}' });
    await (await live.post(ask("Be brief."))).text();
    await textOf(page, "main").toMatch(/Stubbed\s*1/);
  });

  test("puts a miss beside its nearest recording, with the difference marked", async () => {
    const dir = temporaryDir();
    const recorder = await proxy({ dir, upstream: (await upstream()).url });
    await (await recorder.post(ask("You track parcels. Answer in English, in one sentence."))).text();
    const strict = await proxy({ dir });
    await strict.post(ask("You track parcels. Answer in French, in one sentence."));

    const page = await open(pageOf(strict));
    await page.getByRole("link", { name: "Differs at" }).click();
    await textsOf(page, ".difference del").toEqual(["English"]);
    await textsOf(page, ".difference ins").toEqual(["French"]);
    await textOf(page, ".advice").toMatch(/--mode accept.*\nTo record it, run again with --mode auto/);
    await screenshot(page, "miss");
    await page.locator(".pair.headings a").click();
    await textOf(page, ".bodies").toContain("Answer in English");
  });
});
