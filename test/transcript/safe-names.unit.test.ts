import { basename } from "node:path";
import { expect, test } from "vitest";
import { Secrets } from "../../src/redaction/secrets.ts";
import { Store } from "../../src/store/store.ts";
import { withSafeNames } from "../../src/transcript/safe-names.ts";
import { asking, record } from "../support/cycle.ts";

test("the store hides a name that holds a secret, even after the file is removed, and shows any other", async () => {
  const { dir } = await record(
    async (started) => {
      for (const question of ["ACCT_55120987 balance", "hello"]) await asking(question)(started);
    },
    { session: "shop" },
  );
  const store = withSafeNames(new Store(dir), new Secrets({ secrets: [/ACCT_\d{8}/] }, []));
  const files = store.session("shop").files();
  const shown = () => files.map((file) => basename(store.sessions()[0].shown(file)));
  const expected = [files[0].replace("acct-55120987-balance", "[redacted]"), files[1]];

  expect(shown()).toEqual(expected);
  store.session("shop").remove(files[0]);
  expect(shown()).toEqual(expected);
  expect(shown().join()).not.toContain("55120987");
});

test("a name with a variable and a secret that was already hidden is shown as it is", async () => {
  const rules = { secrets: [/ACCT_\d{8}/], variables: { order: /ord_\w+/ } };
  const { dir } = await record(asking("Refund ord_1 to ACCT_55120987"), { session: "shop", ...rules });
  const session = withSafeNames(new Store(dir), new Secrets(rules, [])).session("shop");
  const [file] = session.files();

  expect(file).toMatch(/^refund-order-1-to-redacted\./);
  expect(basename(session.shown(file))).toBe(file);
});
