//! Tells what a report's path already holds. Only a report that stdiff wrote may be removed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use regex::Regex;

/// How much of each end of a file is read. A text report starts with two paths, which may be long.
const SAMPLE_BYTES: u64 = 64 << 10;

/// How a comparison or a series starts, in each format of every release.
const VERDICT_START: &str = r#"(?sx) \A (?:
      \{ \s* "schema": \s* "stdiff\.(?:diff|series)/
    | \#\#\ (?:✅|❌)\ stdiff\ (?:PASS|FAIL)
    | <\?xml [^>]* > \s* <testsuites\ name="stdiff"
    | <!doctype\ html> .* <title>stdiff\ report</title>
    | before [\ \n] .* \ params? [\ \n] .* \n after [\ \n]
    | first [\ \n] .* from [\ \n]+ first [\ \n]+ from [\ \n]+ previous
)"#;

/// How an inspection starts as JSON, and how it ends as text.
const INSPECTION_START: &str = r#"\A\{ *\n? *"schema": *"stdiff\.inspect/"#;
const INSPECTION_END: &str = r"\n[0-9]+ tensors? · [^ ]+ params? · [^\n]*\n\z";

/// How a fingerprint starts. A formatter that sorts keys puts the checksum first.
const FINGERPRINT_START: &str = r#"\A\{\s*"(?:schema":\s*"stdiff\.fingerprint/|checksum")"#;

/// What is at a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Existing {
    /// No file, or an empty one.
    Nothing,
    /// The report of a comparison or a series, which could be taken for this run's.
    Verdict,
    Inspection,
    Fingerprint,
    /// Something that stdiff did not write, or cannot read.
    Foreign,
}

impl Existing {
    pub fn at(path: &Path) -> Self {
        if !path.exists() {
            return Self::Nothing;
        }
        // Opening anything but a regular file could wait for ever.
        if !path.is_file() {
            return Self::Foreign;
        }
        Self::in_file(path).unwrap_or(Self::Foreign)
    }

    fn in_file(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let len = file.metadata()?.len();
        if len == 0 {
            return Ok(Self::Nothing);
        }
        let start = sample(&mut file, 0)?;
        if is_match(VERDICT_START, &start) {
            return Ok(Self::Verdict);
        }
        if is_match(FINGERPRINT_START, &start) {
            return Ok(Self::Fingerprint);
        }
        let end = sample(&mut file, len.saturating_sub(SAMPLE_BYTES))?;
        if is_match(INSPECTION_START, &start) || is_match(INSPECTION_END, &end) {
            return Ok(Self::Inspection);
        }
        Ok(Self::Foreign)
    }
}

fn sample(file: &mut File, offset: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(offset))?;
    file.take(SAMPLE_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn is_match(pattern: &str, text: &str) -> bool {
    Regex::new(pattern).expect("a valid regex").is_match(text)
}
