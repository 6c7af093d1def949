import { describe, test } from "vitest";
import { markAccepted } from "../support/accepted.ts";
import { temporaryDir, upstream } from "../support/setting.ts";
import { chain, pass } from "../support/state.ts";
import { hasBrowser, screenshot, textOf, textsOf, useBrowser, viewer } from "./browser.ts";

describe.skipIf(!hasBrowser)("the page", { timeout: 60_000 }, () => {
  const open = useBrowser();

  test("marks an accepted answer on its session, its turn and its recording", async () => {
    const dir = temporaryDir();
    await pass({ dir, upstream: (await upstream()).url, session: "chat" }, chain(["first", "second"]));
    markAccepted(dir, "first");
    const page = await open(`${await viewer(dir)}#session=chat`);
    await textsOf(page, ".accepted").toEqual([
      "1 accepted",
      "1 accepted",
      "accepted after a change to instructions",
    ]);
    await screenshot(page, "accepted");
    await page.getByRole("link", { name: "Recordings", exact: true }).click();
    await textOf(page, ".recordings .badge").toBe("accepted");
  });
});
