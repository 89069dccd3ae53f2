// Mounts the views in an offline report or a diff report, from the JSON embedded in it. It makes no request.
// Their state is in the fragment, as #MOUNT?QUERY; any other fragment is one of the report's own anchors.
/* global DiffView, ProfileView, TimelineView, button, darkTheme, el, emptyState, fill, hashLink, rangePatch,
   readLocation, readRange, timelineExtent, writeLocation */
'use strict';

/** @typedef {(change: ChangeState) => {element: HTMLElement, update?: (state: ViewState) => void}} ReportView */

/** @param {string} id */
function embeddedJson(id) {
  return JSON.parse(document.getElementById(id)?.textContent ?? 'null');
}

/** @type {ReportView} */
function reportProfile(change) {
  /** @type {TreeJson | null} */
  const profile = embeddedJson('fw-tree-data');
  if (!profile?.total) return { element: emptyState('No stacks to draw', 'The profiles hold no samples.') };
  return new ProfileView(profile, change);
}

/** @type {ReportView} */
function reportDiff(change) {
  /** @type {(TreeJson | null)[]} */
  const [base, next] = ['fw-base-data', 'fw-new-data'].map(embeddedJson);
  if (!base?.total || !next?.total) return { element: emptyState('Nothing to compare', 'One side has no samples.') };
  return new DiffView(base, next, change, 'cost');
}

/** @type {ReportView} */
function reportTimeline(change) {
  /** @type {TimelineJson | null} */
  const timeline = embeddedJson('fw-timeline-data');
  if (!timeline?.points.length) return { element: emptyState('No timeline', 'The profiles carry no times.') };
  /** @type {AlertMark[]} */
  const alerts = embeddedJson('fw-alerts-data') ?? timeline.alerts ?? [];
  const zoomed = el('span', { class: 'fw-caption-tools' }, 'The rest of the report covers the whole period.',
    button('Show all', () => change(rangePatch(null))));
  const view = new TimelineView(change, zoomed);
  return {
    element: view.element,
    update(state) {
      const range = readRange(state);
      /** @type {TimelineContent} */
      const content = {
        timeline,
        alerts,
        range: range ?? timelineExtent(timeline),
        linkTo: (alert) => hashLink('fw-profile', { function: alert.function }),
      };
      zoomed.hidden = !range;
      view.update(state, content);
      view.showHistory(state.get('function'), content, timeline, false);
    },
  };
}

function mountReport() {
  const makers = { 'fw-timeline': reportTimeline, 'fw-profile': reportProfile, 'fw-diff': reportDiff };
  let state = new URLSearchParams();
  const views = Object.entries(makers).flatMap(([id, make]) => {
    const mount = document.getElementById(id);
    if (!mount) return [];
    const view = make((patch, replace) => {
      writeLocation(hashLink(id, patch, state), replace);
      redraw();
    });
    mount.classList.add('fw-mount');
    fill(mount, view.element);
    return [view];
  });

  function redraw() {
    const now = readLocation();
    if (!now.path || now.path in makers) state = now.state;
    for (const view of views) view.update?.(state);
  }

  function arrive() {
    redraw();
    const { path } = readLocation();
    if (path in makers) document.getElementById(path)?.scrollIntoView({ block: 'nearest' });
  }

  addEventListener('hashchange', arrive);
  darkTheme.addEventListener('change', redraw);
  arrive();
}

mountReport();
