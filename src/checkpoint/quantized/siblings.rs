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
    if owners.by_name.is_empty() {
        return siblings;
    }
    let mut entered_crowds = HashSet::default();
    for (index, tensor) in tensors.iter().enumerate() {
        let all = owners.of_sibling(tensor.name());
        let (listing, crowd) = all.split_at(all.len().min(MAX_OWNERS));
        for &owner in listing {
            siblings.entry(owner).or_default().push(index);
        }
        if !crowd.is_empty() && entered_crowds.insert(crowd.as_ptr()) {
            for &owner in crowd {
                siblings.entry(owner).or_default();
            }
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

/// The indices of the narrow tensors, by each of the three things that a sibling may be named after.
#[derive(Default)]
struct Owners<'a> {
    by_name: HashMap<&'a str, usize>,
    by_shortened_name: HashMap<&'a str, Vec<usize>>,
    by_module: HashMap<&'a str, Vec<usize>>,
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
        self.by_name.insert(name, index);
        if has_word(leaf, &BOOKKEEPING_WORDS) {
            return;
        }
        if leaf.contains('_')
            && let Some((shortened, _)) = name.rsplit_once('_')
        {
            let owners = self.by_shortened_name.entry(shortened).or_default();
            owners.push(index);
        }
        // Matrices of 64-bit integers are labels and positions, unless their name says otherwise.
        let is_matrix_of_codes = tensor.shape().len() > 1 && *tensor.dtype() != Dtype::I64;
        if is_matrix_of_codes || leaf.contains("weight") {
            let owners = self.by_module.entry(module_of(name)).or_default();
            owners.push(index);
        }
    }

    /// The narrow tensors of which the tensor `name` is a scale-like sibling. The closest name wins.
    fn of_sibling(&self, name: &str) -> &[usize] {
        let leaf = leaf_of(name);
        // Codes are no one's scale, whatever their name.
        if self.by_name.contains_key(name) {
            return &[];
        }
        for (cut, _) in name.rmatch_indices(SEPARATORS).take(MAX_ADDED_WORDS) {
            let (start, added) = name.split_at(cut);
            let owners = match self.by_name.get(start) {
                Some(owner) => Some(std::slice::from_ref(owner)),
                None if added.len() < leaf.len() => {
                    self.by_shortened_name.get(start).map(Vec::as_slice)
                }
                None => None,
            };
            if let Some(owners) = owners
                && is_scale_like(added)
            {
                return owners;
            }
        }
        match self.by_module.get(module_of(name)) {
            Some(owners) if is_scale_like(leaf) && !has_other_owner(leaf) => owners,
            _ => &[],
        }
    }
}

fn has_other_owner(leaf: &str) -> bool {
    let first_word = leaf.split('_').next().unwrap_or_default();
    OTHER_OWNERS.contains(&first_word) || leaf.contains(MODULATION_TABLE)
}
