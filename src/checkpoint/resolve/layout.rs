//! Which files of a folder are its checkpoint, found as loaders find them.

use std::collections::BTreeSet;

use super::file_names::{self, MODEL_CONFIG, USUAL_NAMES, UsualNames};
use super::index::Index;
use super::listing::Listing;
use super::manifest::{self, WEIGHTS_KEY};
use super::search::{Scope, Search};
use super::{numbering, variants};
use crate::error::{Error, ErrorKind, Result};
use crate::text::some_of;

/// How many files an error names before it counts the rest.
const MAX_FILES_NAMED: usize = 6;

/// The files that hold a model's weights.
pub(super) enum Layout {
    /// The shards that an index names.
    Indexed(Index),
    /// One file, or shards without an index.
    Files(Vec<String>),
}

/// Finds a folder's weights. The first of these rules to find any decides:
///
/// 1. the file or index that its config names;
/// 2. an index or a file under a usual name, in safetensors and then in PyTorch's format;
/// 3. an index under any other name;
/// 4. all of its safetensors files;
/// 5. its one other checkpoint.
///
/// Two candidates under one rule are an error, because either may be stale.
pub(super) fn find(listing: &Listing, variant: Option<&str>) -> Result<Option<Layout>> {
    if let Some(file) = manifest::configured_weights(listing)? {
        // The loader reads that file whichever variant is asked for, so such a model has none.
        if variant.is_some() {
            return Ok(None);
        }
        let mut rivals = rivals(listing, &file, None)?;
        rivals.retain(|rival| file_names::is_adapter(rival));
        if !rivals.is_empty() {
            return Err(ambiguous(listing, &[vec![file], rivals].concat()));
        }
        return configured(listing, file).map(Some);
    }
    for names in &USUAL_NAMES {
        if let Some(layout) = under_usual_name(listing, names, variant)? {
            return Ok(Some(layout));
        }
    }
    for names in &USUAL_NAMES {
        let suffixes = names.index_suffixes(variant);
        let indexes = listing.matching(|file| suffixes.iter().any(|suffix| file.ends_with(suffix)));
        match &indexes[..] {
            [] => {}
            [name] => return Ok(Some(Layout::Indexed(Index::parse(listing.open(name)?)?))),
            _ => return Err(ambiguous(listing, &indexes)),
        }
    }
    under_other_names(listing, variant)
}

fn configured(listing: &Listing, file: String) -> Result<Layout> {
    let why = format!("{MODEL_CONFIG} names it as {WEIGHTS_KEY}");
    let store = listing.dir.require(&file, &why)?;
    if file.ends_with(".index.json") {
        return Ok(Layout::Indexed(Index::parse(store)?));
    }
    Ok(Layout::Files(vec![file]))
}

fn under_usual_name(
    listing: &Listing,
    names: &UsualNames,
    variant: Option<&str>,
) -> Result<Option<Layout>> {
    let indexes = listing.existing(&names.indexes(variant))?;
    let mut single_files = listing.existing(&names.single_files(variant))?;

    let mut layout = None;
    if let Some(name) = indexes.first() {
        let index = Index::parse(listing.open(name)?)?;
        // mlx-lm writes an index even for a lone `model.safetensors`. Those two are one checkpoint.
        single_files.retain(|file| !index.files().contains(file));
        layout = Some(Layout::Indexed(index));
    } else if !single_files.is_empty() {
        layout = Some(Layout::Files(single_files.clone()));
    }

    let mut checkpoints = [single_files, indexes].concat();
    if let [found] = &checkpoints[..] {
        checkpoints.extend(rivals(listing, found, variant)?);
    }
    if checkpoints.len() > 1 {
        return Err(ambiguous(listing, &checkpoints));
    }
    Ok(layout)
}

/// The weights that another library would load in the place of those that were `found`, or with them.
///
/// One library's file in a less preferred format is a stale copy at worst. But diffusers does not look
/// at transformers' names, and transformers loads an adapter on top of any model beside it.
fn rivals(listing: &Listing, found: &str, variant: Option<&str>) -> Result<Vec<String>> {
    let mut candidates = BTreeSet::new();
    for names in &USUAL_NAMES {
        for variant in [variant, None] {
            candidates.extend(names.single_files(variant));
            candidates.extend(names.indexes(variant));
        }
    }
    candidates.retain(|file| file_names::library_of(file) != file_names::library_of(found));
    let mut rivals = listing.existing(&Vec::from_iter(candidates))?;

    // An adapter's own folder has no model's config.
    if rivals.is_empty() && file_names::is_adapter(found) && listing.has(MODEL_CONFIG)? {
        rivals = listing.matching(|file| {
            file_names::is_safetensors(file)
                && !file_names::is_adapter(file)
                && !file_names::is_trainer_state(file)
        });
    }
    Ok(rivals)
}

fn under_other_names(listing: &Listing, variant: Option<&str>) -> Result<Option<Layout>> {
    let mut files = in_preferred_format(listing.matching(|file| {
        file_names::is_readable(file)
            && file_names::is_of_variant(file, variant)
            && !file_names::is_trainer_state(file)
    }));
    if variant.is_none() {
        let parts = variants::tagged_parts(listing, &files)?;
        files.extend(parts);
        files.sort();
    }
    if files.is_empty() {
        return Ok(None);
    }
    if !are_one_checkpoint(&files) {
        return Err(ambiguous(listing, &files));
    }
    Ok(Some(Layout::Files(files)))
}

/// The safetensors files among `files`, or all of them if there is none.
fn in_preferred_format(mut files: Vec<String>) -> Vec<String> {
    if files.iter().any(|file| file_names::is_safetensors(file)) {
        files.retain(|file| file_names::is_safetensors(file));
    }
    files
}

/// Safetensors files go together under any names, and others only as the shards of one numbered set.
fn are_one_checkpoint(files: &[String]) -> bool {
    let is_in_set = |pair: &[String]| numbering::are_of_one_set(&pair[0], &pair[1]);
    files.iter().all(|file| file_names::is_safetensors(file)) || files.windows(2).all(is_in_set)
}

pub(super) fn ambiguous(listing: &Listing, candidates: &[String]) -> Error {
    let candidates = some_of(candidates, MAX_FILES_NAMED);
    Error::new(
        ErrorKind::Ambiguous,
        format!("the folder holds more than one checkpoint: {candidates}"),
        "name the file that you mean, or remove the stale one",
    )
    .in_file(listing.dir.label(""))
}

/// Points at the nearest subfolders that have weights, if there are any.
fn advice_on_subfolders(listing: &Listing) -> String {
    let advice = "name the weights file, or the folder that holds it";
    if listing.len().is_none() {
        return format!("{advice}; this one cannot be listed, so only the usual names were tried");
    }
    let search = Search::run(listing.dir, Scope::WeightFiles);
    let mut folders = Vec::new();
    for file in &search.files {
        if let Some((folder, _)) = file.rsplit_once('/') {
            folders.push(folder);
        }
    }
    folders.dedup();
    if folders.is_empty() {
        return advice.to_owned();
    }
    format!("{advice}: {}", some_of(&folders, MAX_FILES_NAMED))
}

/// Why [`find`] found nothing.
pub(super) fn not_found(listing: &Listing, variant: Option<&str>) -> Error {
    if let Some(variant) = variant
        && let Ok(Some(file)) = manifest::configured_weights(listing)
    {
        let cause = format!("no variant \"{variant}\" is loaded, since {WEIGHTS_KEY} is {file}");
        let advice = "leave out --variant, or name a file";
        let error = Error::new(ErrorKind::NotFound, cause, advice);
        return error.in_file(listing.dir.label(MODEL_CONFIG));
    }
    let others = listing.weight_files();
    let mut cause = match variant {
        Some(variant) => format!("no weights of variant \"{variant}\" in this folder"),
        None => "no checkpoint in this folder".to_owned(),
    };
    if !others.is_empty() {
        cause += &format!(", which has {}", some_of(&others, MAX_FILES_NAMED));
    }
    let advice = match others.iter().find_map(|file| file_names::variant_of(file)) {
        Some(other_variant) => format!("pass --variant {other_variant}, or name a file"),
        None => advice_on_subfolders(listing),
    };
    Error::new(ErrorKind::NotFound, cause, advice).in_file(listing.dir.label(""))
}
