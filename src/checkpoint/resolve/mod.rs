//! Reads what a path stands for: a file, an index, a model folder or a diffusers pipeline.

mod layout;
mod shards;

pub(crate) use shards::Dir;

use serde_json::Value;

use super::Contents;
use super::format::read_file;
use super::format::sniff::{self, Format};
use crate::error::{Error, Result};
use crate::store::Place;
use crate::text::some_of;
use layout::{Layout, Listing};
use shards::{Index, inside, numbered_set, read_set};

const PIPELINE: &str = "model_index.json";
const CONFIGS: [&str; 3] = ["config.json", "adapter_config.json", PIPELINE];

/// A step that runs on each model that is read, with the folder that it is in.
pub(crate) type Finish<'a> = &'a dyn Fn(&mut Contents, Dir) -> Result<()>;

pub(crate) fn read_place(place: &Place, variant: Option<&str>, finish: Finish) -> Result<Contents> {
    let dir = Dir {
        folder: place.folder.as_ref(),
        prefix: &place.prefix,
    };
    let Some((name, store)) = &place.file else {
        let listing = Listing::of(dir)?;
        if listing.has(PIPELINE)? {
            return read_pipeline(&listing, variant, finish);
        }
        let layout = listing
            .layout(variant)?
            .ok_or_else(|| listing.nothing_found(variant))?;
        return read_model(&listing, layout, finish);
    };
    let mut contents = match sniff::format(store.as_ref())? {
        Format::Json if name == PIPELINE => {
            return read_pipeline(&Listing::of(dir)?, variant, finish);
        }
        Format::Json => Index::parse(store.clone())?.read(dir)?,
        _ => read_file(store)?,
    };
    if let Some(parts) =
        numbered_set(name).filter(|_| contents.gguf.is_some_and(|split| split.files > 1))
    {
        contents = read_set(dir, &parts)?;
    }
    finish(&mut contents, dir)?;
    Ok(contents)
}

fn read_model(listing: &Listing, layout: Layout, finish: Finish) -> Result<Contents> {
    let used = layout.files().to_vec();
    let mut contents = match layout {
        Layout::Indexed(index) => index.read(listing.dir)?,
        Layout::Files(files) => read_set(listing.dir, &files)?,
    };
    add_surroundings(listing, &used, &mut contents)?;
    finish(&mut contents, listing.dir)?;
    Ok(contents)
}

/// Adds the folder's configs, and says which weight files were not `used`.
fn add_surroundings(listing: &Listing, used: &[String], contents: &mut Contents) -> Result<()> {
    contents.is_folder = true;
    for name in listing.existing(CONFIGS.map(String::from).into())? {
        let store = listing.dir.require(&name, "the folder lists it")?;
        contents.configs.insert(name, store.text()?);
        contents.stores.push(store);
    }
    let passed_over = listing.passed_over(used);
    if !passed_over.is_empty() {
        contents.notes.push(format!(
            "passed over in {}: {}",
            listing.dir.label(""),
            some_of(&passed_over, 8)
        ));
    }
    Ok(())
}

fn read_pipeline(listing: &Listing, variant: Option<&str>, finish: Finish) -> Result<Contents> {
    let mut whole = Contents::default();
    add_surroundings(listing, &[], &mut whole)?;
    let bad = |cause: String| Error::invalid(cause).in_file(listing.dir.label(PIPELINE));
    let index = crate::text::json::parse(whole.configs.get(PIPELINE).map_or("", String::as_str))
        .map_err(|error| bad(format!("bad JSON: {error}")))?;
    // A component is listed as [library, class]; one that the pipeline lacks as [null, null].
    let components = index
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, value)| !key.starts_with('_') && value.get(1).is_some_and(Value::is_string));
    let mut as_asked = false;
    for (name, _) in components {
        let name = inside(name)
            .ok_or_else(|| bad(format!("the component \"{name}\" is outside its folder")))?;
        let prefix = format!("{}{name}/", listing.dir.prefix);
        let component = Listing::of(Dir {
            prefix: &prefix,
            ..listing.dir
        })?;
        let mut layout = component.layout(variant)?;
        as_asked |= layout.is_some();
        if let Some(variant) = variant.filter(|_| layout.is_none()) {
            layout = component.layout(None)?;
            whole.notes.extend(layout.is_some().then(|| {
                format!("{name} has no variant \"{variant}\"; its plain weights were read")
            }));
        }
        match layout {
            Some(layout) => {
                whole.absorb(read_model(&component, layout, finish)?, &format!("{name}/"))
            }
            // Tokenizers and schedulers have no weights, and name their configs differently.
            None if component.has("config.json")? || !component.passed_over(&[]).is_empty() => {
                return Err(component.nothing_found(variant));
            }
            None if component.is_empty() => whole.notes.push(format!(
                "{} is missing, though {PIPELINE} lists it",
                component.dir.label("")
            )),
            None => {}
        }
    }
    if as_asked {
        Ok(whole)
    } else {
        Err(listing.nothing_found(variant))
    }
}
