import { dialogButton } from "./actions.js";
import { find, get, path, put } from "./api.js";
import { html } from "./dom.js";
import { amount } from "./format.js";
import { input, lines, linesInput, optionalNumber } from "./forms.js";
import { href, idOf } from "./links.js";
import { listTable, table } from "./table.js";
import { card, code, row, status } from "./widgets.js";

/** @param {Child[]} entries */
const list = (entries) => entries.map((entry) => html("div", {}, entry));

/** @param {Record<string, number>} credits */
const creditList = (credits) => list(Object.entries(credits).map(([asset, units]) => amount(units, asset)));

/** @type {Column<Api.Product>[]} */
const COLUMNS = [
  ["Product", (it) => code(it.id)],
  ["State", (it) => status(it.defined ? "defined" : "undefined")],
  ["Entitlements", (it) => list(it.entitlements)],
  ["Credits", (it) => creditList(it.credits)],
  ["Trial credits", (it) => creditList(it.trial_credits)],
  ["Days", (it) => it.duration_days, "number"],
  ["", (it) => row(defineButton(it))],
];

/** @type {Render} */
export async function productsPage(params) {
  const id = idOf(params);
  const products = id
    ? table([await get(path`admin/products/${id}`)], COLUMNS)
    : await listTable("admin/products", {}, COLUMNS, "No product is defined, and none has been bought.");
  return {
    title: "Products",
    summary: "What each purchase gives. One that is undefined has been bought, and gives nothing until you define it.",
    actions: [id && html("a", { href: href("products") }, "All products"), defineButton()],
    body: card(null, products),
  };
}

/** @param {Record<string, number>} credits */
const creditLines = (credits = {}) => Object.entries(credits).map(([asset, units]) => `${asset}: ${units}`);

/**
 * An asset's name has no colon.
 * @param {string} text
 */
function parseCredits(text) {
  return Object.fromEntries(
    lines(text).map((line) => {
      const match = /^([^:]+):\s*(\d+)\s*$/.exec(line);
      if (!match) throw new Error(`Write “${line}” as an asset, a colon and a whole number.`);
      return [match[1], Number(match[2])];
    }),
  );
}

/** @param {Api.Product} [product] */
function defineButton(product) {
  return dialogButton(
    product ? (product.defined ? "Edit" : "Define") : "Define a product",
    {
      title: product ? `What ${product.id} gives` : "Define a product",
      fields: () => [
        !product && input("Product id", "id", { required: true, hint: "As in App Store Connect." }),
        linesInput("Entitlements", "entitlements", product?.entitlements ?? [], "One a line, such as pro."),
        linesInput(
          "Credits",
          "credits",
          creditLines(product?.credits),
          "For each purchase or paid period. One a line, such as coins: 100.",
        ),
        linesInput(
          "Trial credits",
          "trial_credits",
          creditLines(product?.trial_credits),
          "What a free period adds instead.",
        ),
        input("Days", "duration_days", {
          type: "number",
          min: 1,
          value: product?.duration_days,
          hint: "How long a non-renewing subscription lasts.",
        }),
      ],
      confirm: "Save",
      async act(values) {
        const route = path`admin/products/${product?.id ?? values.id}`;
        const terms = {
          entitlements: lines(values.entitlements),
          credits: parseCredits(values.credits),
          trial_credits: parseCredits(values.trial_credits),
          duration_days: optionalNumber(values.duration_days),
        };
        if (!product && (await find(route))?.defined)
          throw new Error("This product is defined already. Edit it instead.");
        await put(route, terms);
        return "Saved.";
      },
    },
    product?.defined ? undefined : "primary",
  );
}
