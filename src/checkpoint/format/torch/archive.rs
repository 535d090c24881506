//! The format since PyTorch 1.6: a ZIP archive with `data.pkl`, and a member for each storage.
//!
//! TorchScript adds its code, and a second pickle of the constants that tracing and freezing make. Every
//! member has a [`Role`], and one that we do not know is compared as bytes.

use std::io::BufReader;
use std::sync::Arc;

use foldhash::HashSet;
use twox_hash::XxHash3_128;

use super::budget;
use super::pickle::{self, Pickle};
use super::shards::LocalShards;
use super::storage::Storages;
use super::walk::{self, Root};
use crate::catalog::{Dtype, Storage};
use crate::checkpoint::format::sniff::{self, Format};
use crate::checkpoint::format::tally::Tally;
use crate::checkpoint::{Contents, Tensor};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{self, Member, Store};

const PICKLE_FILE: &str = "data.pkl";
/// Holds `little` or `big`. An archive without it is little-endian.
const BYTE_ORDER_FILE: &str = "byteorder";
/// These say how and when the archive was written, and nothing of what it holds.
const BOOKKEEPING_FILES: [&str; 6] = [
    BYTE_ORDER_FILE,
    "version",
    ".format_version",
    ".storage_alignment",
    ".data/version",
    ".data/serialization_id",
];
/// Where in the user's source files TorchScript's code came from.
const SOURCE_MAP_SUFFIX: &str = ".debug_pkl";
/// TorchScript's code, the user's `_extra_files`, and the examples that a module was traced with.
const METADATA_PREFIXES: [&str; 3] = ["code/", "extra/", "traced_inputs"];
/// How much of a member is read at once.
const BUFFER_BYTES: usize = 64 << 10;

/// A pickle with its storages.
struct Section {
    pickle_file: &'static str,
    /// A storage's file is named by its key.
    storage_folder: &'static str,
    /// What the names of its tensors start with.
    root_name: &'static str,
}

const MAIN_SECTION: Section = Section {
    pickle_file: PICKLE_FILE,
    storage_folder: "data/",
    root_name: "",
};

const SECTIONS: [Section; 2] = [
    MAIN_SECTION,
    Section {
        pickle_file: "constants.pkl",
        storage_folder: "constants/",
        // As TorchScript's code calls them.
        root_name: "CONSTANTS",
    },
];

/// What a member is to a comparison.
enum Role {
    /// A section's pickle, or one of its storages.
    Section,
    Bookkeeping,
    Metadata,
    Unknown,
}

/// The archive's pickle, if it is torch's. It lies in one folder, which may have any name.
pub(crate) fn find_pickle(members: &[Arc<Member>]) -> Option<&Arc<Member>> {
    members
        .iter()
        .find(|member| matches!(member.path.split_once('/'), Some((_, PICKLE_FILE))))
}

/// Reads the archive in `store`, given its members and the one that [`find_pickle`] found.
pub(crate) fn read_archive(
    store: &Arc<dyn Store>,
    pickle_member: &Member,
    members: &[Arc<Member>],
) -> Result<Contents> {
    let archive = Archive::new(pickle_member, members);
    Ok(read(store, &archive, Holds::Checkpoint)?.contents)
}

/// Reads an archive that holds one value of a larger state, which has this name.
pub(super) fn read_item(store: &Arc<dyn Store>, name: &str) -> Result<Contents> {
    let members = members_of(store)?;
    Ok(read(store, &Archive::of(&members)?, Holds::Item { name })?.contents)
}

/// Reads the archive that one of several ranks saved.
pub(super) fn read_rank(store: &Arc<dyn Store>) -> Result<Listed> {
    read(store, &Archive::of(&members_of(store)?)?, Holds::OneRank)
}

/// What an archive is the whole of.
#[derive(Clone, Copy, PartialEq)]
enum Holds<'a> {
    Checkpoint,
    Item { name: &'a str },
    OneRank,
}

/// What was found in an archive.
pub(super) struct Listed {
    pub contents: Contents,
    /// Its parts of sharded tensors, if it is one rank's.
    pub sharded: Vec<LocalShards>,
}

/// An archive's pickle and storages, of which nothing is listed yet.
pub(super) struct Opened {
    pub pickle: Pickle,
    pub storages: Storages,
    /// Why torch would reject it.
    pub faults: Vec<String>,
}

pub(super) fn open(store: &Arc<dyn Store>) -> Result<Opened> {
    let members = members_of(store)?;
    let archive = Archive::of(&members)?;
    Ok(Opened {
        pickle: read_pickle(archive.pickle, 0)?,
        storages: archive.storages(&MAIN_SECTION)?,
        faults: Vec::from_iter(archive.fault_of(store.as_ref())),
    })
}

/// The members of a file that a trainer wrote, and that can be nothing but one whole archive.
fn members_of(store: &Arc<dyn Store>) -> Result<Vec<Arc<Member>>> {
    if sniff::format(store.as_ref())? != Format::Zip {
        return Err(not_torch());
    }
    let listing = store::list_archive(store)?;
    if listing.unlisted_prefix > 0 {
        return Err(not_torch());
    }
    Ok(listing.members)
}

fn not_torch() -> Error {
    Error::new(
        ErrorKind::Invalid,
        "this is not one ZIP archive, as torch.save writes it",
        "it is damaged, or was saved in another format; save it again with the default one",
    )
}

fn read_pickle(member: &Member, held_bytes: usize) -> Result<Pickle> {
    let capacity = member.len().min(BUFFER_BYTES as u64);
    let reader = BufReader::with_capacity(capacity as usize, member.stream()?);
    pickle::read(reader, member.len(), held_bytes)
}

fn read(store: &Arc<dyn Store>, archive: &Archive, holds: Holds) -> Result<Listed> {
    let name = match holds {
        Holds::Item { name } => name,
        Holds::Checkpoint | Holds::OneRank => "",
    };
    let mut sharded = Vec::new();
    let mut contents = Contents::default();
    contents.malformed.extend(archive.fault_of(store.as_ref()));
    let mut tally = Tally::default();
    let mut held_bytes = 0;
    let mut sections_read = Vec::new();
    for section in &SECTIONS {
        if let Some(member) = archive.find(section.pickle_file) {
            let storages = archive.storages(section)?;
            let pickle = read_pickle(member, held_bytes)?;
            let root = Root {
                id: pickle.root,
                name: &format!("{name}{}", section.root_name),
            };
            let sharded = match holds {
                Holds::OneRank => Some(&mut sharded),
                Holds::Checkpoint | Holds::Item { .. } => None,
            };
            held_bytes +=
                walk::flatten(&pickle, &storages, root, &mut contents, &mut tally, sharded)?;
            sections_read.push(section);
        }
    }

    for member in archive.members {
        let (file, role) = match archive.file_name(member) {
            Some(file) => (file, Role::of(file, &sections_read)),
            None => (member.path.as_str(), Role::Unknown),
        };
        match role {
            Role::Section | Role::Bookkeeping => {}
            Role::Metadata => {
                let digest = digest(member.as_ref())?;
                tally.count_metadata(file, &digest)?;
                contents.metadata.insert(format!("<{file}>"), digest);
            }
            Role::Unknown => {
                let tensor = as_bytes(file, member)?;
                tally.count_tensor(&tensor)?;
                contents.tensors.push(tensor);
            }
        }
    }
    let shards = sharded.iter().flat_map(|tensor| &tensor.shards);
    let locals = shards.map(|shard| &shard.local);
    budget::check_expansion(contents.tensors.iter().chain(locals), store.len())?;
    Ok(Listed { contents, sharded })
}

struct Archive<'a> {
    /// The folder that torch reads, with its `/`.
    folder: &'a str,
    pickle: &'a Member,
    members: &'a [Arc<Member>],
}

impl<'a> Archive<'a> {
    fn new(pickle: &'a Member, members: &'a [Arc<Member>]) -> Self {
        Self {
            folder: pickle.path.trim_end_matches(PICKLE_FILE),
            pickle,
            members,
        }
    }

    fn of(members: &'a [Arc<Member>]) -> Result<Self> {
        let pickle = find_pickle(members).ok_or_else(not_torch)?;
        Ok(Self::new(pickle, members))
    }

    fn fault_of(&self, store: &dyn Store) -> Option<String> {
        Some(format!("{}: {}", store.name(), self.fault()?))
    }

    /// A member's path within the folder. `None` if it is outside.
    fn file_name<'m>(&self, member: &'m Member) -> Option<&'m str> {
        member.path.strip_prefix(self.folder)
    }

    /// Why torch would reject the archive, or could read other members than we do.
    fn fault(&self) -> Option<String> {
        let mut folded_names = HashSet::default();
        for member in self.members {
            let path = &member.path;
            // torch goes by the folder of whichever member the directory lists first.
            let Some(file) = self.file_name(member) else {
                return Some(format!(
                    "{path} is outside the folder {}, which torch rejects",
                    self.folder
                ));
            };
            let folded = file.to_ascii_lowercase();
            let passes_for_byte_order = folded == BYTE_ORDER_FILE && file != BYTE_ORDER_FILE;
            if passes_for_byte_order || !folded_names.insert(folded) {
                return Some(format!(
                    "torch may take {path} for another member, since it ignores case"
                ));
            }
        }
        None
    }

    fn find(&self, file: &str) -> Option<&Arc<Member>> {
        self.members
            .iter()
            .find(|member| self.file_name(member) == Some(file))
    }

    fn storages(&self, section: &Section) -> Result<Storages> {
        let mut storages = Storages::default();
        if let Some(byte_order) = self.find(BYTE_ORDER_FILE) {
            storages.big_endian = says_big_endian(byte_order.as_ref())?;
        }
        for member in self.members {
            if let Some(file) = self.file_name(member)
                && let Some(key) = file.strip_prefix(section.storage_folder)
            {
                storages.insert(key, member.clone(), 0..member.len());
            }
        }
        Ok(storages)
    }
}

impl Role {
    fn of(file: &str, sections_read: &[&Section]) -> Self {
        let is_part_of = |section: &&Section| {
            file == section.pickle_file || file.starts_with(section.storage_folder)
        };
        if sections_read.iter().any(is_part_of) {
            Self::Section
        } else if BOOKKEEPING_FILES.contains(&file) || file.ends_with(SOURCE_MAP_SUFFIX) {
            Self::Bookkeeping
        } else if METADATA_PREFIXES
            .iter()
            .any(|start| file.starts_with(start))
        {
            Self::Metadata
        } else {
            Self::Unknown
        }
    }
}

fn says_big_endian(byte_order: &(dyn Store + 'static)) -> Result<bool> {
    const LITTLE: &[u8] = b"little";
    const BIG: &[u8] = b"big";
    // One byte more than the longer word shows whether the member goes on.
    let head = byte_order.read_header(0, byte_order.len().min(LITTLE.len() as u64 + 1))?;
    match head.as_slice() {
        LITTLE => Ok(false),
        BIG => Ok(true),
        _ => Err(Error::invalid("its byteorder is neither little nor big")),
    }
}

/// A member's length and hash, as a metadata value.
fn digest(member: &dyn Store) -> Result<String> {
    let mut hasher = XxHash3_128::new();
    let mut buffer = vec![0; BUFFER_BYTES];
    for offset in (0..member.len()).step_by(BUFFER_BYTES) {
        let count = (member.len() - offset).min(BUFFER_BYTES as u64);
        let chunk = &mut buffer[..count as usize];
        member.read(offset, chunk)?;
        hasher.write(chunk);
    }
    let hash = hasher.finish_128();
    Ok(format!("<{} bytes, {hash:032x}>", member.len()))
}

/// A member as a tensor that is compared by its bytes, so that no tolerance applies to it.
fn as_bytes(file: &str, member: &Arc<Member>) -> Result<Tensor> {
    let store: Arc<dyn Store> = member.clone();
    let dtype = Dtype::Encoded("file".into());
    let storage = Storage::new(store.name(), 0, store.len());
    Tensor::stored(&format!("<{file}>"), dtype, &[store.len()], storage, &store)
}
