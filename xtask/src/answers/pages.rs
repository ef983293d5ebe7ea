//! Each kind of page in a real browser. The page of `simulate reproduce` takes too long to make here.

use std::fs;

use anyhow::{Result, ensure};
use guests::target::RISCV64;

use super::Answers;
use crate::files;
use crate::tools::{self, CHROMIUM};

const PLAN: &str = "\
[[program]]
name = 'plain'
path = 'none'

[[program]]
name = '<b>return addresses</b> & more'
path = 'regvault-ra'
baseline = 'plain'

[sweep]
regvault.clb.entries = [0, 2, 4, 8, 16, 32]
memory.latency = [20, 40, 80]
";

impl Answers<'_> {
    pub(super) fn pages(&self) -> Result<String> {
        CHROMIUM.require()?;
        let folder = files::scratch("pages")?;
        fs::remove_dir_all(&folder)?;
        let simulate = |words: &str| tools::output(self.model.command().current_dir(&folder).args(words.split(' ')));
        for (protection, seed) in ["none", "regvault-ra"].into_iter().flat_map(|it| (1..=4).map(move |seed| (it, seed)))
        {
            files::create_folder(folder.join(protection))?;
            fs::copy(files::validation("answers/calls.c"), folder.join("calls.c"))?;
            simulate(&format!(
                "cc --protect {protection} --layout {seed} -- {} -O1 -static calls.c -o {protection}/{seed}",
                RISCV64.gcc.name
            ))?;
        }
        files::write(&folder.join("plan.toml"), PLAN)?;
        let pages = [
            ("run", "none/1 --roi fibonacci --what-if regvault-ra,shadow-inline,shadow-sealpk"),
            ("compare", "compare none regvault-ra --roi fibonacci"),
            ("sweep", "sweep plan.toml --out results"),
        ];
        let mut count = 0;
        for (name, words) in pages {
            simulate(&format!("{words} --html {name}.html --svg {name}"))?;
            let charts = files::list(&folder.join(name), &["svg"])?;
            count += charts.len();
            for (file, is_page) in
                charts.into_iter().map(|chart| (chart, false)).chain([(folder.join(format!("{name}.html")), true)])
            {
                let (mut browser, profile) = (CHROMIUM.command()?, tempfile::tempdir()?);
                browser.args([
                    "--headless",
                    "--no-sandbox",
                    "--enable-logging=stderr",
                    "--host-resolver-rules=MAP * ~NOTFOUND",
                    "--dump-dom",
                ]);
                browser.arg(format!("--user-data-dir={}", profile.path().display()));
                browser
                    .args(is_page.then(|| format!("--screenshot={}", file.with_extension("png").display())))
                    .arg("--window-size=840,2600");
                let done = tools::feed(browser.arg(&file), "")?;
                let [dom, log] = [&done.stdout, &done.stderr].map(|bytes| String::from_utf8_lossy(bytes));
                let is_sound = dom.contains("<svg")
                    && !dom.contains("parsererror")
                    && !dom.contains("<b>")
                    && !log.contains("CONSOLE");
                ensure!(done.status.success() && is_sound, "{}:\n{}", file.display(), tools::last_lines(&log));
            }
        }
        Ok(format!(
            "three pages and their {count} charts open without an error; look at the pictures in {}",
            folder.display()
        ))
    }
}
