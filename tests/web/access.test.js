// The console behind a reverse proxy under a path prefix: login, outages, and a language model's text.
'use strict';

const assert = require('node:assert/strict');
const http = require('node:http');
const { after, before, test } = require('node:test');
const { launchBrowser, openPage } = require('./support/browser');
const { Workspace, run } = require('./support/programs');
const views = require('./support/views');

const TOKEN = 'a-token-that-only-this-test-knows';
const MODEL_TEXT = '<img src=x> Most time goes to **decode**.';

const workspace = new Workspace();
const proxy = { isDown: false, address: '' };
let browser, collector, tokenFile;

function forward(request, response) {
  if (proxy.isDown || !request.url.startsWith('/tools/fw/')) {
    response.writeHead(proxy.isDown ? 502 : 404).end('<h1>From the proxy</h1>');
    return;
  }
  const { method, headers } = request;
  const onward = http.request(collector + request.url.slice('/tools/fw'.length), { method, headers },
    (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)));
  request.pipe(onward.on('error', () => response.destroy()));
}

before(async () => {
  const model = await workspace.serve((request, response) => request.resume().on('end', () =>
    response.end(JSON.stringify({ choices: [{ finish_reason: 'stop', message: { content: MODEL_TEXT } }] }))));
  proxy.address = `${await workspace.serve(forward)}/tools/fw/`;
  tokenFile = workspace.write('token', TOKEN);
  const settings = workspace.write('collector.conf',
    `[collector]\npublic_url = ${proxy.address}\n[language_model]\nurl = ${model}/v1\nmodel = stand-in\n`);
  [browser, collector] = await Promise.all([
    launchBrowser(),
    workspace.startCollector('--config', settings, '--token-file', tokenFile),
  ]);
});

after(async () => {
  await browser?.close();
  await workspace.close();
});

async function logIn(page, token) {
  await page.getByLabel('Token').fill(token);
  await views.press(page, 'Log in');
}

async function loggedInAt(link) {
  const page = await openPage(browser);
  await page.goto(proxy.address + link);
  await logIn(page, TOKEN);
  await page.getByRole('button', { name: 'Log out' }).waitFor();
  await views.settled(page);
  return page;
}

test('a link opens its page after the login, and the token is not kept where scripts can read it', async () => {
  const page = await openPage(browser);
  await page.goto(`${proxy.address}#/incidents?state=open`);
  await logIn(page, 'not-the-token');
  await page.getByRole('alert').getByText(/token/i).waitFor();
  await logIn(page, ` ${TOKEN} `);
  await page.getByText('No open incidents').waitFor();
  assert.deepEqual(await page.evaluate(() => [document.cookie, localStorage.length, sessionStorage.length]),
    ['', 0, 0]);
  assert.deepEqual(page.urls.filter((url) => !url.startsWith(proxy.address) || url.includes(TOKEN)), []);

  await views.press(page, 'Log out');
  await page.getByLabel('Token').waitFor();
  await page.reload();
  await page.getByLabel('Token').waitFor();
});

test('a session that ends brings the login back', async () => {
  const page = await loggedInAt('#/incidents');
  await page.context().clearCookies();
  await page.getByRole('link', { name: 'Hosts' }).click();
  await logIn(page, TOKEN);
  await page.getByRole('heading', { name: 'Hosts' }).waitFor();
});

test('a new collector says how to send it profiles, and an outage can be retried', async () => {
  const page = await loggedInAt('#/');
  await page.getByText(`flamewatch push PATH --collector ${proxy.address.slice(0, -1)}`).waitFor();
  proxy.isDown = true;
  await page.getByRole('link', { name: 'Explore' }).click();
  await page.getByText('The server answered 502').waitFor();
  proxy.isDown = false;
  await views.press(page, 'Try again');
  await page.getByText('No profiles have arrived yet').waitFor();
});

test('a language model\'s analysis is marked as such, and stays text', async () => {
  const profile = workspace.write('one.collapsed', 'main;scan;decode 900\nmain;join 100\n');
  await run('flamewatch', 'push', profile, '--collector', collector, '--token-file', tokenFile);
  const page = await loggedInAt('#/explore');
  await page.getByText('Model-written').waitFor();
  assert.equal(await page.locator('.narrative p').last().textContent(), MODEL_TEXT);
  assert.deepEqual(page.errors, []);
});
