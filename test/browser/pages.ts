import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { launchChromium, SIZES } from './chromium.ts';

let browser: Browser;
beforeAll(async () => {
  browser = await launchChromium();
}, 60_000);
afterAll(() => browser?.close());

/** Opens a server's address. The test fails on a script error, a breach of the content policy, or a foreign request. */
export async function visit(web, size, address = web.address) {
  const context = await browser.newContext(SIZES[size]);
  const page = await context.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (line) => /Content.Security.Policy|Trusted/i.test(line.text()) && faults.push(line.text()));
  page.on('request', (request) => request.url().startsWith(web.origin) || faults.push(request.url()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(address);

  /** Checks that the page fits the screen. With SCREENSHOTS set to a folder, it also saves it, light and dark. */
  async function fits(name) {
    const width = await page.evaluate(() => document.documentElement.scrollWidth);
    expect(width, name).toBeLessThanOrEqual(SIZES[size].viewport.width);
    for (const colorScheme of process.env.SCREENSHOTS ? ['dark', 'light'] : []) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: `${process.env.SCREENSHOTS}/${size}-${name}-${colorScheme}.png` });
    }
  }

  const press = (target) => (size === 'phone' ? target.tap() : target.click());
  return {
    page,
    fits,
    press,
    sees: (text) => page.getByText(text).first().waitFor(),
    follow: (name) => press(page.getByRole('link', { name }).first()),
    push: (name, within = page) => press(within.getByRole('button', { name, exact: true })),
  };
}
