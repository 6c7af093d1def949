import { runBehind } from "../support/runner.ts";
import { project } from "../support/setting.ts";

export const PYTHON = process.env.RESPOOL_PYTHON;

/** A client that loads faster than the SDK. Like a module-level client, it reads the environment once. */
const ASK = `
import json, os, urllib.error, urllib.request

URL, KEY = os.environ["OPENAI_BASE_URL"] + "/responses", os.environ["OPENAI_API_KEY"]

def ask(text):
    headers = {"content-type": "application/json", "authorization": "Bearer " + KEY}
    request = urllib.request.Request(URL, json.dumps({"model": "m", "input": text}).encode(), headers)
    try:
        return json.load(urllib.request.urlopen(request))["output"][0]["content"][0]["text"]
    except urllib.error.HTTPError as error:
        raise RuntimeError(json.load(error)["error"]["message"]) from None
`;

export const pytestProject = (files) => project({ "pytest.ini": "[pytest]\n", "client.py": ASK, ...files });

/** Loading the other installed plugins is a third of a run, so only a run that needs xdist does. */
export const runPytest = (cwd, { args = [], env, ...options } = {}) =>
  runBehind(cwd, [PYTHON, "-m", "pytest", ...args], {
    ...options,
    env: { ...(!args.includes("-n") && { PYTEST_DISABLE_PLUGIN_AUTOLOAD: "1" }), ...env },
  });

export const echo = ({ body }) => `You said ${body.input}`;
