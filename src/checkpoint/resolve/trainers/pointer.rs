//! A folder that has no weights of its own, and says which of its subfolders has.

use std::sync::LazyLock;

use regex::Regex;

use crate::checkpoint::resolve::dir::confined_path;
use crate::checkpoint::resolve::listing::Listing;
use crate::checkpoint::resolve::{file_names, layout};
use crate::error::{Error, Result};

/// The files in which DeepSpeed, and then Megatron and verl, name their last finished step.
const LATEST_TAG: &str = "latest";
const LATEST_ITERATION: &str = "latest_checkpointed_iteration.txt";
/// No folder has a longer name, so a longer file is not one of those.
const MAX_TAG_BYTES: u64 = 255;
/// Where a step of verl has the model that is being trained, and where that has Megatron's save.
const VERL_FOLDERS: [&str; 2] = ["actor", "dist_ckpt"];

pub(super) struct Pointer {
    pub folder: String,
    /// The file that names the folder. `None` if it is known by its own name.
    named_in: Option<&'static str>,
}

pub(super) fn find(listing: &Listing) -> Result<Option<Pointer>> {
    let named_in = |file, folder| {
        let named_in = Some(file);
        Ok(Some(Pointer { folder, named_in }))
    };
    if let Some(tag) = read_tag(listing, LATEST_TAG)? {
        return named_in(LATEST_TAG, tag);
    }
    // A folder that is closed to us is named among those that were not searched.
    let subfolders = listing
        .dir
        .folder
        .subfolders(listing.dir.prefix)
        .unwrap_or_default();
    if let Some(tag) = read_tag(listing, LATEST_ITERATION)? {
        return named_in(LATEST_ITERATION, folder_of_iteration(tag, &subfolders));
    }
    let mut own_names = subfolders.into_iter();
    let folder = own_names.find(|folder| VERL_FOLDERS.contains(&folder.as_str()));
    Ok(folder.map(|folder| Pointer {
        folder,
        named_in: None,
    }))
}

impl Pointer {
    /// Says which step a run was taken for.
    pub fn note(&self, run: &Listing) -> Option<String> {
        let file = self.named_in?;
        let run = run.dir.label("");
        Some(format!(
            "{run} stands for its {}, which {file} names",
            self.folder
        ))
    }

    /// The error for a `target` that is no trainer's save.
    pub fn dead_end(&self, listing: &Listing, target: &Listing) -> Error {
        let subfolders = target.dir.folder.subfolders(target.dir.prefix);
        let is_empty = target.len() == Some(0) && subfolders.is_ok_and(|names| names.is_empty());
        match self.named_in {
            Some(file) if is_empty => listing
                .dir
                .missing(&self.folder, &format!("{file} names it")),
            _ => layout::not_found(listing, None),
        }
    }
}

/// Whether a file beside a pointer could be a model. verl and accelerate put their data loaders there.
pub(super) fn may_be_model(file: &str) -> bool {
    static LOADER_STATE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^(?:data\.pt|(?:dl_state_dict|sampler)(?:_[0-9]+)?\.bin)$";
        Regex::new(pattern).expect("a valid regex")
    });
    file_names::is_readable(file)
        && !file_names::is_trainer_state(file)
        && !LOADER_STATE.is_match(file)
}

/// verl's name for it if there is such a folder, and else Megatron's, which may also be `release`.
fn folder_of_iteration(tag: String, subfolders: &[String]) -> String {
    let Ok(step) = tag.parse::<u64>() else {
        return tag;
    };
    let of_verl = format!("global_step_{step}");
    if subfolders.contains(&of_verl) {
        return of_verl;
    }
    format!("iter_{step:07}")
}

fn read_tag(listing: &Listing, file: &str) -> Result<Option<String>> {
    if !listing.has(file)? {
        return Ok(None);
    }
    let store = listing.open(file)?;
    if store.len() > MAX_TAG_BYTES {
        return Ok(None);
    }
    let text = store.text()?;
    let tag = text.trim().trim_end_matches('/');
    if let Some(folder) = confined_path(tag) {
        return Ok(Some(folder));
    }
    // Beside a model, it is some other program's file.
    let weight_files = listing.weight_files();
    let has_model = weight_files
        .iter()
        .any(|file| !file_names::is_trainer_state(file));
    if has_model {
        return Ok(None);
    }
    let cause = format!("it names \"{tag}\", which is no folder within its own");
    Err(Error::invalid(cause).in_file(store.name()))
}
