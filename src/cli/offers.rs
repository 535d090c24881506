//! Which settings each command takes, in the order of its `--help`.

use super::flags::{Offer, Section};

const INPUT: Section = Section {
    heading: "Input",
    names: &["only", "ignore", "variant", "raw", "threads"],
};

const ALIGNMENT: Section = comparison(&["before-prefix", "after-prefix", "rename"]);
const DEPTH: Section = comparison(&["no-renames", "structure-only", "whole", "explain", "cast"]);
const TRAINING: Section = comparison(&["lora", "updates", "base"]);

const GATE: Section = Section {
    heading: "Gate (with no flags: equal names, shapes, dtypes and values)",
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
        "frozen",
        "expect-changed",
        "min-rel-l2",
        "allow",
        "deny",
        "policy",
    ],
};

const fn comparison(names: &'static [&'static str]) -> Section {
    Section {
        heading: "Comparison",
        names,
    }
}

pub struct Diff;
pub struct Show;
pub struct Series;
pub struct Policy;
pub struct GitDiff;
/// `inspect` and `fingerprint`.
pub struct OneCheckpoint;

impl Offer for Diff {
    const SECTIONS: &[Section] = &[INPUT, ALIGNMENT, DEPTH, TRAINING, GATE];
}

impl Offer for Show {
    const SECTIONS: &[Section] = &[
        INPUT,
        ALIGNMENT,
        comparison(&["no-renames", "cast"]),
        TRAINING,
    ];
}

impl Offer for Series {
    const SECTIONS: &[Section] = &[INPUT, comparison(&["no-renames"]), GATE];
}

impl Offer for Policy {
    const SECTIONS: &[Section] = &[INPUT, ALIGNMENT, comparison(&["cast", "lora"])];
}

impl Offer for GitDiff {
    const SECTIONS: &[Section] = &[INPUT, ALIGNMENT, DEPTH];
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
