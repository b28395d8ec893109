// The pages of `wideprof-fleet serve`. The URL's `page` says which is shown.

import '../common/base.css';
import './fleet.css';

import {logo, placeholder} from '../common/controls';
import {Child, html, setChildren} from '../common/dom';
import {hideTooltip} from '../common/tooltip';
import {UrlState} from '../common/url_state';
import {apiUrl, Meta} from './api';
import {comparisonOverTime, ComparePage} from './compare';
import {CpiPage} from './cpi';
import {ExplorePage} from './explore';
import {FunctionPage} from './function_page';
import {HostsPage} from './hosts';
import {Loader} from './loader';
import {Context, FRESH_VIEW, Page} from './page';
import {SqlPage} from './sql';
import {formatMoment} from './times';

const PAGES = [
  {key: '', title: 'Explore', make: ExplorePage, needsSamples: true},
  {key: 'compare', title: 'Compare', make: ComparePage, needsSamples: true},
  {key: 'cpi', title: 'CPI', make: CpiPage},
  {key: 'hosts', title: 'Hosts', make: HostsPage},
  {key: 'sql', title: 'SQL', make: SqlPage},
  {key: 'function', title: '', make: FunctionPage, needsSamples: true},
];

const state = new UrlState(show);
const links = html('nav');
const newest = html('span', {class: 'muted push'});
const loader = new Loader<Meta>();
const made = new Map<string, Page>();
let current: Page | undefined;

function showLinks(context: Context, shown: string): void {
  const comparing = shown === 'compare' || !!state.get('compare');
  const section = shown !== 'function' ? shown : comparing ? 'compare' : '';
  const noBaseline = {base_campaign: '', base_filter: '', base_range: '', base_from: '', base_to: ''};
  setChildren(links, ...PAGES.filter(page => page.title).map(({key, title}) => {
    const own = key !== 'compare' ? noBaseline : {view: 'table', ...!comparing && comparisonOverTime(context)};
    const href = state.link({...FRESH_VIEW, page: key, compare: '', ...own});
    return html('a', {href, 'aria-current': key === section && 'page'}, title);
  }));
}

function render(meta: Meta): Child[] {
  const context = {state, meta};
  const {key, title, make, needsSamples} = PAGES.find(page => page.key === state.get('page')) ?? PAGES[0];
  showLinks(context, key);
  newest.textContent = meta.last === null ? '' : `Samples until ${formatMoment(meta.last)}`;
  document.title = `${title || state.get('name')} · wideprof`;
  hideTooltip();
  const page = made.get(key) ?? new make(context);
  made.set(key, page);
  if (page !== current) {
    current?.leave();
    scrollTo(0, 0);
  }
  current = page;
  if (needsSamples && meta.last === null) {
    return [placeholder('empty', 'The store has no samples yet',
        'Start the server with --inventory FILE to collect from hosts, or add dumps with ' +
        'wideprof-fleet ingest. Then reload this page.')];
  }
  setChildren(loader.element, page.element);
  page.show();
  return [page.element];
}

function show(): void {
  loader.show(apiUrl('meta'), render);
}

setChildren(document.body,
    html('header', {class: 'row'}, html('a', {href: '#', class: 'home'}, logo()), links, newest),
    html('main', {}, loader.element));
show();
