import examples from "libphonenumber-js/examples.mobile.json";
import { getExampleNumber, isValidPhoneNumber } from "libphonenumber-js/max";
import { expect, test } from "vitest";
import { dialectOf } from "../../src/dialects/index.ts";
import { Hider } from "../../src/redaction/personal-data/hider.ts";

const hidden = (text) => new Hider().text(text);
const digits = (text) => text.replace(/\D/g, "");
const passesLuhn = (number) =>
  [...digits(number)]
    .reverse()
    .reduce((sum, digit, at) => sum + (at % 2 ? (digit * 2) % 9 || +digit : +digit), 0) %
    10 ===
  0;

const CARDS = [
  "4111 1111 1111 1111",
  "5555-5555-5555-4444",
  "378282246310005",
  "3782 822463 10005",
  "6011111111111117",
  "4000000000000002",
  "2223003122003222",
  "4242  4242  4242  4242",
  "4242 - 4242 - 4242 - 4242",
  "4012+8888+8888+1881",
  "4012\n8888\n8888\n1881",
  "4012/8888/8888/1881",
  "4012.8888.8888.1881",
  "40128888 88881881",
  "3782 8224 6310 005",
];
const PHONES = [
  "+1 415 555 2671",
  "+14155552671",
  "(415) 555-2671",
  "415-555-2671",
  "415.555.2671",
  "415-5552671",
  "1-415555-2671",
  "415/555-2671",
  "415 - 555 - 2671",
  "415 555 2671",
  "1-800-555-0199",
  "+44 20 7946 0958",
  "+44 (0)20 7946 0958",
  "020 7946 0958",
  "07700 900123",
  "06 12 34 56 78",
  "+49 30 901820",
  "0049 30 12345678",
];
const EMAILS = [
  "jane.doe+shop@corp.test",
  "o'brien@mail.example.co.uk",
  "alice@example.com",
  "josé@correo.test",
];

test.each([...CARDS, ...PHONES, ...EMAILS])("%s is replaced, and its stand-in is left as it is", (value) => {
  for (const [before, after] of [
    ["It is ", "."],
    ["(", ")"],
    ["room 12 ", " at 5"],
    ["我的是", "谢谢"],
    ['{"note":"a\\n', '"}'],
  ]) {
    const once = hidden(before + value + after);
    expect(once).toBe(before + hidden(value) + after);
    expect(once).not.toContain(value);
    expect(hidden(once)).toBe(once);
  }
});

test.each(CARDS)("the stand-in of card %s has its form, and passes the Luhn check", (card) => {
  expect(hidden(card).replace(/\d/g, "0")).toBe(card.replace(/\d/g, "0"));
  expect(passesLuhn(hidden(card))).toBe(true);
  expect(hidden(digits(card))).toBe(digits(hidden(card)));
});

test("a valid phone number of any country is replaced, and stays valid but in a few small ones", () => {
  const numbers = Object.keys(examples)
    .map((country) => getExampleNumber(country, examples))
    .filter(({ nationalNumber }) => nationalNumber.length > 6)
    .map((number) => number.formatInternational());
  expect(numbers.filter((number) => hidden(hidden(number)) !== hidden(number))).toEqual([]);
  expect(numbers.filter((number) => hidden(number) === number)).toEqual([]);
  expect(numbers.filter((number) => !isValidPhoneNumber(hidden(number))).length).toBeLessThan(
    numbers.length / 10,
  );
});

test("one value that is written in two ways stays one value", () => {
  expect(digits(hidden("+1 415 555 2671"))).toBe(`1${digits(hidden("(415) 555-2671"))}`);
  expect(digits(hidden("+44 20 7946 0958")).slice(2)).toBe(digits(hidden("020 7946 0958")).slice(1));
  expect(hidden("Jane@Corp.test")).toBe(hidden("jane@corp.test"));
  expect(decodeURIComponent(hidden("/users/jane%2Bx%40corp.test"))).toBe(hidden("/users/jane+x@corp.test"));
});

test("bare digits are a phone number once a word, a field or another spelling has said so", () => {
  const bare = digits(hidden("415-555-2671"));
  expect(hidden("4155552671")).toBe("4155552671");
  expect(hidden("Call me at 4155552671")).toBe(`Call me at ${bare}`);
  expect(new Hider().json({ a: "4155552671", phone_number: 4155552671 })).toEqual({
    a: bare,
    phone_number: +bare,
  });
  const hider = new Hider();
  hider.text("(415) 555-2671");
  expect(hider.json({ to: "4155552671" })).toEqual({ to: bare });
});

test.each([
  ["The card that I used for this order is 4012888888881881", /8888/],
  ["card number for my booking: 4012888888881881", /8888/],
  ["visa-4012888888881881, card_4012888888881881.pdf, cc4012888888881881exp12/27", /8888/],
  ["Please charge my order: 4012888888881881", /8888/],
  ["phone-415-555-2696 or 415-555-2698x12", /555/],
  ["jane＠corp.test", /jane|corp/],
  ['{"card":"4012\\n8888\\n8888\\n1881"}', /8888/],
  [`{"card":"${"4012888888881881".replace(/\d/g, "\\uff1$&")}"}`, /ff18|８８８８/],
  ["Tel. 030/12345679", /2345679/],
  ["phones: 4155552692, 4155552693 or 4155552694", /555269/],
  ['{"phones":["4155552692","4155552693"]}', /555269/],
  ["first\\_last\\@corp.test, ann&#64;corp.test", /first|ann|corp/],
])("nothing personal is left of: %s", (text, personal) => {
  expect(hidden(text)).not.toMatch(personal);
});

test.each(["4012888888881881", "4012 8888 8888 1881", "+1 415 555 7003", "jane.doe@corp.test"])(
  "a text that stops in the middle of %s has the beginning of its stand-in",
  (value) => {
    const hider = new Hider();
    const standIn = hider.text(value);
    for (const lost of value.includes("@") ? [4, 6, 9] : [1, 2, 3]) {
      const cut = hider.text(`room 12 ${value.slice(0, -lost)}`);
      expect(`room 12 ${standIn}`.slice(0, cut.length)).toBe(cut);
      expect(hider.text(cut)).toBe(cut);
    }
  },
);

test.each([
  ["full-width", 0xff10],
  ["Arabic", 0x660],
  ["Devanagari", 0x966],
])("a number in %s digits gets its usual stand-in, in those digits", (_, zero) => {
  const written = (text) => text.replace(/\d/g, (digit) => String.fromCharCode(zero + Number(digit)));
  for (const value of ["4012 8888 8888 1881", "090-1234-5678", "+81 90 1234 5678"]) {
    expect(hidden(value)).not.toBe(value);
    expect(hidden(written(value))).toBe(written(hidden(value)));
  }
});

test("a card has one stand-in, whatever an earlier text called it and whatever code follows it", () => {
  const hider = new Hider();
  hider.text("order number 4012888888881881");
  expect(hider.text("4012888888881881")).toBe(hidden("4012888888881881"));
  for (let code = 120; code < 130; code++)
    expect(hidden(`4012 8888 8888 1881 ${code}`)).toBe(`${hidden("4012 8888 8888 1881")} ${code}`);
});

test("many numbers share a stand-in, so trying them all does not find the one", () => {
  const wanted = hidden("4111111111111111");
  const hider = new Hider();
  const withKnownEnds = Array.from(
    { length: 20_000 },
    (_, middle) => `411111${String(middle).padStart(6, "0")}1111`,
  ).filter(passesLuhn);
  expect(withKnownEnds.filter((card) => hider.text(card) === wanted).length).toBeGreaterThan(10);
});

test.each([
  "4012.888888881881, 415.5552671 and 4012.8888 8888.1881",
  "resp_ab4012888888881881cdef0123 550e8400-e29b-41d4-a415-5552671abcde",
  "Qt1fd317/+t9//f917/217/2199f3/uUASyu9bEw",
  "注文は１２３４５番、２０２６年３月（税込）",
  "0012 3456 789, 0049301234567 and 01/02/2026 10 30",
  "order 1234567890123456, ORD-4111111111111112, #100234567, 112-3456789-1234567",
  "1767012345 1767012345678 1767012345678901 2026-03-30 10:15:00 01.02.2026 10:30 2026-03-30T10:15:00.123+02:00",
  "$1,234,567.89, +1234567.89, 12 345 678,90 and 0.4111111111111111",
  "41111111-1111-1111-8111-111111111111 550e8400-e29b-41d4-a716-446655440000",
  "v10.20.3000, react@18.2.0, 192.168.100.1000, ISBN 0-306-40615-2, logo@2x.png",
  "git@github.com:team/app.git postgres://app:pw@db.corp.test/main",
  "100 200 300 4000 5000 and 01 02 03 04 05 06 07 08",
])("this stays as it is: %s", (text) => {
  expect(hidden(text)).toBe(text);
});

test("a query, a path and a field's name are searched, and ciphertext is not", () => {
  const body = { "jane@corp.test": 1, encrypted_content: "a +14155552671 b" };
  const request = {
    method: "POST",
    path: "/v1/responses",
    query: "email=jane%40corp.test&phone=4155552671&q=%2B44+20+7946+0958",
    body,
  };
  const { query, body: stored } = new Hider().request(request, dialectOf(request));
  expect([...new URLSearchParams(query).values()]).toEqual(
    ["jane@corp.test", "+14155552671", "+44 20 7946 0958"]
      .map(hidden)
      .map((value) => value.replace(/^\+1/, "")),
  );
  expect(stored).toEqual({ [hidden("jane@corp.test")]: 1, encrypted_content: body.encrypted_content });
});

test.each(["%20", "&nbsp;"])("a card whose groups are parted by %s gets its usual stand-in", (gap) => {
  const card = "4012 8888 8888 1881";
  expect(hidden(`q=${card.replaceAll(" ", gap)}`)).toBe(`q=${hidden(card).replaceAll(" ", gap)}`);
});
