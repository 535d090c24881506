//! Which of a compressed-tensors config's `config_groups` applies to a module.
//!
//! A config group lists its `targets`: names of modules, patterns that start with `re:`, and names of
//! classes such as `Linear`.

use serde_json::Value;

use crate::checkpoint::quantized::config::Config;
use crate::checkpoint::quantized::decode_error::{DecodeResult, undecodable};

/// How a target matches a module. The closest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    Name,
    Pattern,
    /// A class that is an embedding if, and only if, the module is named like one.
    LikelyClass,
    OtherClass,
}

struct Candidate<'a> {
    how: Match,
    config_group: &'a Value,
}

/// The config group of a module: by its name, else by a pattern, else by a class, which files do not record.
pub(super) fn config_group_of<'a>(config: &'a Config, module: &str) -> DecodeResult<&'a Value> {
    let candidates = candidates(config, module)?;
    let Some(best) = candidates.iter().min_by_key(|candidate| candidate.how) else {
        return Err(undecodable("a module that no config group targets"));
    };
    let is_ambiguous = candidates.iter().any(|other| {
        other.how == best.how && other.config_group["weights"] != best.config_group["weights"]
    });
    if is_ambiguous {
        return Err(undecodable(
            "a module that several config groups may target",
        ));
    }
    Ok(best.config_group)
}

/// The config groups that quantize weights, once for each target that matches the module.
fn candidates<'a>(config: &'a Config, module: &str) -> DecodeResult<Vec<Candidate<'a>>> {
    let mut candidates = Vec::new();
    let Some(config_groups) = config.settings["config_groups"].as_object() else {
        return Ok(candidates);
    };
    for config_group in config_groups.values() {
        if !config_group["weights"].is_object() {
            continue;
        }
        let Some(targets) = config_group["targets"].as_array() else {
            continue;
        };
        for target in targets.iter().filter_map(Value::as_str) {
            if let Some(how) = match_target(config, target, module)? {
                candidates.push(Candidate { how, config_group });
            }
        }
    }
    Ok(candidates)
}

fn match_target(config: &Config, target: &str, module: &str) -> DecodeResult<Option<Match>> {
    if let Some(pattern) = target.strip_prefix("re:") {
        if config.matches(pattern, module)? {
            return Ok(Some(Match::Pattern));
        }
        return Ok(None);
    }
    if target == module {
        return Ok(Some(Match::Name));
    }
    let is_class = target.starts_with(|first: char| first.is_ascii_uppercase());
    if !is_class {
        return Ok(None);
    }
    if target.contains("Embedding") == module.contains("embed") {
        Ok(Some(Match::LikelyClass))
    } else {
        Ok(Some(Match::OtherClass))
    }
}
