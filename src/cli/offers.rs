//! Which settings each command takes, in the order of its `--help`.

use super::flags::{Offer, Section};

/// The settings that `-h` shows. The others wait for `--help`.
pub const EVERYDAY: &[&str] = &[
    "only",
    "ignore",
    "rename",
    "explain",
    "cast",
    "lora",
    "max-rel-l2",
    "applied-within",
    "frozen",
    "expect-changed",
    "allow",
    "policy",
];

const INPUT: Section = reading(&["only", "ignore", "variant", "raw", "threads"]);
const DEPTH: Section = reading(&["structure-only", "whole"]);
const ALIGNMENT: Section = porting(&["before-prefix", "after-prefix", "rename"]);
const CAUSES: Section = porting(&["no-renames", "explain", "cast"]);
const TRAINING: Section = merging(&["lora", "updates", "base"]);

const LIMITS: Section = Section {
    heading: "Bound the drift (a limit replaces equality)",
    names: &[
        "atol",
        "rtol",
        "close",
        "max-ulps",
        "max-rel-l2",
        "min-cosine",
        "max-changed-fraction",
        "max-mean-delta",
        "max-std-delta",
        "applied-within",
    ],
};

const RULES: Section = Section {
    heading: "Say what may change, and gate CI",
    names: &[
        "frozen",
        "expect-changed",
        "min-rel-l2",
        "allow",
        "deny",
        "policy",
    ],
};

const fn reading(names: &'static [&'static str]) -> Section {
    let heading = "Choose what to read";
    Section { heading, names }
}

const fn porting(names: &'static [&'static str]) -> Section {
    let heading = "Prove a conversion or a port";
    Section { heading, names }
}

const fn merging(names: &'static [&'static str]) -> Section {
    let heading = "Check a LoRA merge, or compare updates";
    Section { heading, names }
}

pub struct Diff;
pub struct Show;
pub struct Series;
pub struct Policy;
pub struct GitDiff;
/// `inspect` and `fingerprint`.
pub struct OneCheckpoint;

impl Offer for Diff {
    const SECTIONS: &[Section] = &[INPUT, DEPTH, ALIGNMENT, CAUSES, TRAINING, LIMITS, RULES];
}

impl Offer for Show {
    const SECTIONS: &[Section] = &[INPUT, ALIGNMENT, porting(&["no-renames", "cast"]), TRAINING];
}

impl Offer for Series {
    const SECTIONS: &[Section] = &[INPUT, reading(&["no-renames"]), LIMITS, RULES];
}

impl Offer for Policy {
    const SECTIONS: &[Section] = &[INPUT, ALIGNMENT, porting(&["cast"]), merging(&["lora"])];
}

impl Offer for GitDiff {
    const SECTIONS: &[Section] = &[INPUT, DEPTH, ALIGNMENT, CAUSES];
}

impl Offer for OneCheckpoint {
    const SECTIONS: &[Section] = &[INPUT];
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_setting_is_a_flag_of_diff() {
        let offered = Diff::SECTIONS.iter().flat_map(|section| section.names);
        let defined = stdiff::Settings::all().map(|setting| &setting.name);
        assert_eq!(BTreeSet::from_iter(offered), BTreeSet::from_iter(defined));
    }
}
