// The page. `npm run page` bundles it with Preact into `../bundle.js`, which the crate embeds.

import { render } from "preact";
import { useMemo } from "preact/hooks";
import { go, useView } from "./address";
import { Browser } from "./browser";
import { report } from "./data";
import { HistoryView } from "./history";
import { Overview } from "./overview";
import { Badge, Link, Terms } from "./parts";
import { restoreTheme, switchTheme } from "./theme";

function Page() {
  const view = useView();
  const overview = useMemo(() => <Overview />, []);
  const history = view.view === "history" ? report.history : null;
  const tab = (text: string, name: string, isCurrent: boolean) => (
    <a href={`#view=${name}`} aria-current={isCurrent ? "page" : undefined}>
      {text}
    </a>
  );
  return (
    <>
      <header>
        <p class="brand">
          <span>scorebox report</span>
          <span id="theme">
            <Link onClick={switchTheme}>Switch theme</Link>
          </span>
        </p>
        <h1>
          {report.title}
          <span id="verdict">
            <Badge tone={report.verdict[1]}>{report.verdict[0]}</Badge>
          </span>
        </h1>
        <div id="facts">
          <Terms pairs={report.facts} />
        </div>
        {report.history && (
          <nav class="tabs" aria-label="Views">
            {tab("Results", "results", history === null)}
            {tab("History", "history", history !== null)}
          </nav>
        )}
      </header>
      <main>
        {history ? (
          <HistoryView history={history} />
        ) : (
          <>
            {overview}
            <Browser view={view} />
          </>
        )}
      </main>
    </>
  );
}

restoreTheme();
if (report.history && !location.hash) go({ view: "history" }, { replace: true });
document.title = `${report.title} · scorebox`;
const page = document.getElementById("page");
page?.replaceChildren();
if (page) render(<Page />, page);
