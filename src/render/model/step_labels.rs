//! A short name for each checkpoint of a run: its path without the parts that all share.

use super::inputs::shorten_hub_paths;
use crate::result::Series;
use crate::text::escape;

pub(super) struct StepLabels {
    /// The start that all the paths share, which may be empty.
    pub folder: String,
    pub first: String,
    pub steps: Vec<String>,
}

impl StepLabels {
    pub fn of(series: &Series) -> Self {
        let mut sources = vec![shorten_hub_paths(&series.first)];
        for step in &series.steps {
            sources.push(shorten_hub_paths(&step.source));
        }
        let mut paths: Vec<Vec<&str>> = sources
            .iter()
            .map(|source| source.trim_end_matches('/').split('/').collect())
            .collect();

        let mut folder = Vec::new();
        while all_share(&paths, |path| path[0]) {
            folder.push(paths[0][0]);
            for path in &mut paths {
                path.remove(0);
            }
        }
        while all_share(&paths, |path| path[path.len() - 1]) {
            for path in &mut paths {
                path.pop();
            }
        }
        Self {
            folder: label(&folder),
            first: label(&paths[0]),
            steps: paths[1..].iter().map(|path| label(path)).collect(),
        }
    }
}

fn label(segments: &[&str]) -> String {
    escape(&segments.join("/")).into_owned()
}

/// Whether the paths all have the same `segment`, and would each have another left without it.
fn all_share<'a>(paths: &[Vec<&'a str>], segment: fn(&[&'a str]) -> &'a str) -> bool {
    let shared = segment(&paths[0]);
    paths
        .iter()
        .all(|path| path.len() > 1 && segment(path) == shared)
}
