import type { Page } from "@playwright/test";

/** Two words in a row. A list of names has commas between them. */
const SENTENCE = /[A-Za-z]{2,} [A-Za-z]{2,}/;
const QUOTATION = /“[^”]*”|「[^」]*」/g;
/** These are written in Latin letters in any language. */
const TERMS = /REST API|XXL-JOB API|Unix cron|yyyy-MM-dd HH:mm:ss|`[^`]*`|OpenID Connect|onbeat (copy|reset-password)|GET http/g;

/**
 * Gives every text of the page, also those that are hidden, folded or only read aloud. Logs, code and what is typed into
 * a field are not the console's words.
 */
async function textsOf(page: Page): Promise<string[]> {
  return page.evaluate(() => {
    const texts = [document.title];
    for (const element of document.body.querySelectorAll("*")) {
      texts.push(...["title", "aria-label", "placeholder", "data-label", "alt"].map((name) => element.getAttribute(name) ?? ""));
      if (element.closest("script, style, textarea, pre, code, .code, [role=log]") === null) {
        const nodes = [...element.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE);
        texts.push(...nodes.map((node) => node.textContent ?? ""));
      }
    }
    return texts;
  });
}

/**
 * Finds the texts that hold English. `handlers` matches a handler's own words, which may stand anywhere. `foreign`
 * matches the words of a system, a library or a remote party, which may stand only between quotation marks.
 */
export async function englishOn(page: Page, handlers: RegExp, foreign: RegExp): Promise<string[]> {
  const ownWords = (text: string): string =>
    text
      .replace(QUOTATION, (quotation) => (foreign.test(quotation) ? "…" : quotation))
      .replace(handlers, "…")
      .replace(TERMS, "…");
  return [...new Set(await textsOf(page))].filter((text) => SENTENCE.test(ownWords(text)));
}
