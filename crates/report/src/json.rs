//! The report for scripts.

use serde::Deserialize;

use crate::Report;

/// The version of the JSON form. Adding a field leaves it alone; changing or removing one raises it.
pub const SCHEMA: u32 = 1;

/// Why a text could not be read as a result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A later release wrote it.
    #[error("the result has schema {0}, and this release reads schema {SCHEMA}; upgrade Tollgate")]
    NewerSchema(u64),
    /// It is not a result.
    #[error("this is not a result that `simulate --json` wrote: {0}")]
    Malformed(String),
}

impl Report {
    /// The report as indented JSON, with a final newline.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every map in a report has strings for keys") + "\n"
    }

    /// Reads what [`Report::to_json`] wrote, in this release or an earlier one.
    pub fn from_json(text: &str) -> Result<Report, Error> {
        /// Read first, since the rest of a newer result may have any shape.
        #[derive(Deserialize)]
        struct Header {
            schema: u64,
        }

        let text = text.trim_start_matches('\u{feff}');
        let malformed = |error: serde_json::Error| Error::Malformed(error.to_string());
        match serde_json::from_str::<Header>(text).map_err(malformed)?.schema {
            0 => Err(Error::Malformed("there is no schema 0".to_owned())),
            newer if newer > SCHEMA.into() => Err(Error::NewerSchema(newer)),
            _ => serde_json::from_str(text).map_err(malformed),
        }
    }
}
