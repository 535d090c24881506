//! Finds, by names and dtypes alone, the narrow tensors that have scales beside them.
//!
//! It knows no scheme. It errs towards finding one, as that only ever withholds figures.
//!
//! | the narrow tensor | a sibling                       | because it is named after      |
//! |-------------------|---------------------------------|--------------------------------|
//! | `fc.weight`       | `fc.weight_scale`               | the tensor                     |
//! | `fc.up_blocks`    | `fc.up_scales`                  | the tensor, less its last word |
//! | `fc.weight`       | `fc.scale_weight`, `fc.absmax`  | its module                     |

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::catalog::Dtype;
use crate::checkpoint::Tensor;

/// A word that contains one of these names a scale: `qscale`, `wscales`, `scaling`.
const SCALE_ROOTS: [&str; 5] = ["scale", "scaling", "absmax", "codebook", "zeropoint"];
/// These name layers, which have weights like any other.
const RESAMPLERS: [&str; 2] = ["upscal", "downscal"];
/// Other words for what turns codes into values.
const SCALE_WORDS: [&str; 16] = [
    "amax",
    "biases",
    "exponent",
    "exponents",
    "lut",
    "multiplier",
    "offset",
    "qmap",
    "qzeros",
    "s",
    "scb",
    "sf",
    "wzeros",
    "zero",
    "zeros",
    "zp",
];
/// A scale with one of these words applies to an activation.
const ACTIVATION_WORDS: [&str; 6] = [
    "act",
    "activation",
    "activations",
    "input",
    "inputs",
    "output",
];
/// In a weight's module, a scale that starts with one of these is the KV cache's, or a parameter of
/// the model such as `logit_scale`.
const OTHER_OWNERS: [&str; 8] = ["k", "kv", "layer", "logit", "prob", "q", "softmax", "v"];
/// The tables of diffusion transformers, which are parameters too.
const MODULATION_TABLE: &str = "scale_shift";
/// A narrow tensor with one of these words is no weight, so it has only the scales that bear its name.
const BOOKKEEPING_WORDS: [&str; 8] = [
    "bias", "bitmask", "ids", "idx", "index", "mask", "perm", "shape",
];

const MODULE_SEPARATORS: [char; 2] = ['.', '/'];
const SEPARATORS: [char; 3] = ['.', '/', '_'];
/// How many words a sibling's name may add. It bounds the look-ups for one name.
const MAX_ADDED_WORDS: usize = 8;
/// How many tensors list a sibling that they share. Each of them reads it, so this bounds the work.
const MAX_OWNERS: usize = 64;

/// The indices of each narrow tensor's scale-like siblings, by its own. Those with none are left out.
/// A list is empty where the tensor shares its siblings with [`MAX_OWNERS`] others that list them.
pub(super) type Siblings = BTreeMap<usize, Vec<usize>>;

pub(super) fn find(tensors: &[Tensor]) -> Siblings {
    let mut siblings = Siblings::new();
    let owners = Owners::of(tensors);
    if owners.groups.is_empty() {
        return siblings;
    }
    // A group of owners is gone through in full only once, however many siblings it has.
    let mut entered_groups = HashSet::default();
    for (index, tensor) in tensors.iter().enumerate() {
        let Some(namesake) = owners.namesake_of(tensor.name()) else {
            continue;
        };
        let group = &owners.groups[&namesake];
        if entered_groups.insert(namesake) {
            for &owner in group {
                siblings.entry(owner).or_default();
            }
        }
        for &owner in group.iter().take(MAX_OWNERS) {
            siblings.entry(owner).or_default().push(index);
        }
    }
    siblings
}

/// Whether a tensor may hold codes: small floats, or integers, which may be packed.
pub(super) fn is_narrow(tensor: &Tensor) -> bool {
    let has_narrow_dtype = match tensor.dtype() {
        Dtype::Bool => false,
        dtype => dtype.is_integer() || dtype.bits().is_some_and(|bits| bits <= u8::BITS),
    };
    has_narrow_dtype && !tensor.shape().is_empty() && !is_scale_like(leaf_of(tensor.name()))
}

/// Whether these words of a name speak of a weight's scale, zero point or table.
pub(super) fn is_scale_like(text: &str) -> bool {
    let mut text = text.to_ascii_lowercase();
    for layer in RESAMPLERS {
        text = text.replace(layer, "");
    }
    let is_scale =
        SCALE_ROOTS.iter().any(|root| text.contains(root)) || has_word(&text, &SCALE_WORDS);
    is_scale && !has_word(&text, &ACTIVATION_WORDS)
}

/// What follows the module's name.
pub(super) fn leaf_of(name: &str) -> &str {
    name.rsplit(MODULE_SEPARATORS).next().unwrap_or(name)
}

/// The module's name with its separator; empty at the root.
pub(super) fn module_of(name: &str) -> &str {
    &name[..name.len() - leaf_of(name).len()]
}

/// A number at the end of a word is no part of it.
fn has_word(text: &str, words: &[&str]) -> bool {
    text.split(SEPARATORS)
        .map(|word| word.trim_end_matches(|letter: char| letter.is_ascii_digit()))
        .any(|word| words.contains(&word))
}

/// What a sibling is named after: a row of the table above.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Namesake<'a> {
    Tensor(&'a str),
    ShortenedName(&'a str),
    Module(&'a str),
}

/// The indices of the narrow tensors, by each thing that a sibling of theirs may be named after.
#[derive(Default)]
struct Owners<'a> {
    groups: HashMap<Namesake<'a>, Vec<usize>>,
}

impl<'a> Owners<'a> {
    fn of(tensors: &'a [Tensor]) -> Self {
        let mut owners = Self::default();
        for (index, tensor) in tensors.iter().enumerate() {
            if is_narrow(tensor) {
                owners.add(index, tensor);
            }
        }
        owners
    }

    fn add(&mut self, index: usize, tensor: &'a Tensor) {
        let name = tensor.name();
        let leaf = leaf_of(name);
        self.enter(Namesake::Tensor(name), index);
        if has_word(leaf, &BOOKKEEPING_WORDS) {
            return;
        }
        if leaf.contains('_')
            && let Some((shortened, _)) = name.rsplit_once('_')
        {
            self.enter(Namesake::ShortenedName(shortened), index);
        }
        // Matrices of 64-bit integers are labels and positions, unless their name says otherwise.
        let is_matrix_of_codes = tensor.shape().len() > 1 && *tensor.dtype() != Dtype::I64;
        if is_matrix_of_codes || leaf.contains("weight") {
            self.enter(Namesake::Module(module_of(name)), index);
        }
    }

    fn enter(&mut self, namesake: Namesake<'a>, index: usize) {
        self.groups.entry(namesake).or_default().push(index);
    }

    fn has(&self, namesake: Namesake<'a>) -> bool {
        self.groups.contains_key(&namesake)
    }

    /// What the tensor `name` is named after, if it is a scale-like sibling. The closest name wins.
    fn namesake_of(&self, name: &'a str) -> Option<Namesake<'a>> {
        // Codes are no one's scale, whatever their name.
        if self.has(Namesake::Tensor(name)) {
            return None;
        }
        let leaf = leaf_of(name);
        for (cut, _) in name.rmatch_indices(SEPARATORS).take(MAX_ADDED_WORDS) {
            let (start, added_words) = name.split_at(cut);
            let is_cut_in_leaf = added_words.len() < leaf.len();

            let tensor = Namesake::Tensor(start);
            if self.has(tensor) && is_scale_like(added_words) {
                return Some(tensor);
            }
            let shortened = Namesake::ShortenedName(start);
            if is_cut_in_leaf && self.has(shortened) && is_scale_like(added_words) {
                return Some(shortened);
            }
        }
        let module = Namesake::Module(module_of(name));
        if self.has(module) && is_scale_like(leaf) && !has_other_owner(leaf) {
            return Some(module);
        }
        None
    }
}

fn has_other_owner(leaf: &str) -> bool {
    let first_word = leaf.split('_').next().unwrap_or_default();
    OTHER_OWNERS.contains(&first_word) || leaf.contains(MODULATION_TABLE)
}
