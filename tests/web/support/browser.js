// Starts the system's Chromium, and opens pages that record every request and every error.
'use strict';

const fs = require('node:fs');
const path = require('node:path');
const { chromium } = require('playwright-core');

const FLAGS = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--disable-quic',
  '--no-first-run'];

function launchBrowser() {
  const folders = (process.env.PATH ?? '').split(path.delimiter);
  const executablePath = ['chromium', 'chromium-browser', 'google-chrome']
    .flatMap((name) => folders.map((folder) => path.join(folder, name))).find((file) => fs.existsSync(file));
  if (!executablePath) throw new Error('Chromium is not on PATH: install the chromium package');
  return chromium.launch({ executablePath, args: FLAGS });
}

/** A page with cookies of its own. page.errors holds exceptions and console errors; page.urls, what it requested. */
async function openPage(browser, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1400, height: 900 }, timezoneId: 'UTC', ...options });
  context.setDefaultTimeout(120_000);
  const page = await context.newPage();
  page.errors = [];
  page.urls = [];
  page.on('pageerror', (error) => page.errors.push(error.stack));
  page.on('console', (message) => ['error', 'warning'].includes(message.type()) && page.errors.push(message.text()));
  page.on('request', (request) => page.urls.push(request.url()));
  return page;
}

module.exports = { launchBrowser, openPage };
