//! `--html` and `--svg`.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};
use report::page::Page;

use super::args::PictureOptions;
use super::output::{Destination, Outputs};

pub struct Pictures {
    html: Option<Destination>,
    svg: Option<PathBuf>,
}

impl Pictures {
    pub fn check(PictureOptions { html, svg }: &PictureOptions, outputs: &mut Outputs) -> Result<Pictures> {
        if let Some(folder) = svg {
            fs::create_dir_all(folder).with_context(|| format!("cannot create the folder {}", folder.display()))?;
            Destination::check(&folder.join("chart.svg"), &[])?;
        }
        Ok(Pictures { html: outputs.claim(html)?, svg: svg.clone() })
    }

    pub fn are_wanted(&self) -> bool {
        self.html.is_some() || self.svg.is_some()
    }

    pub fn draw(self, page: impl FnOnce() -> Page) -> Result<()> {
        let Some(page) = self.are_wanted().then(page) else { return Ok(()) };
        let words: Vec<_> = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
        let command = shlex::try_join(["simulate"].into_iter().chain(words.iter().map(String::as_str)))?;
        self.html.into_iter().try_for_each(|file| file.write(page.to_html(&command)))?;
        let mut charts =
            self.svg.iter().flat_map(|folder| page.charts().iter().map(|(name, svg)| (folder.join(name), svg)));
        charts.try_for_each(|(path, svg)| Destination::check(&path, &[])?.write(svg))
    }
}
