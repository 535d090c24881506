//! The sizes by which the converter orders heads, as a GGUF states them and as a config does.

use super::stated_architecture;
use crate::checkpoint::Checkpoint;
use crate::transform::model_config::{CONFIG_FILE, ModelConfig};

#[derive(Clone, Copy)]
pub(super) struct Count {
    /// Its key in a GGUF's metadata, after the name of the architecture.
    in_gguf: &'static str,
    pub in_config: &'static str,
    /// What stands for it where it is left out.
    default: Option<&'static Count>,
}

pub(super) const QUERY_HEADS: Count = count("attention.head_count", "num_attention_heads");
pub(super) const KEY_HEADS: Count = Count {
    default: Some(&QUERY_HEADS),
    ..count("attention.head_count_kv", "num_key_value_heads")
};
pub(super) const LINEAR_KEY_HEADS: Count = count("ssm.group_count", "linear_num_key_heads");
pub(super) const LINEAR_VALUE_HEADS: Count = count("ssm.time_step_rank", "linear_num_value_heads");
pub(super) const LINEAR_KEY_SIZE: Count = count("ssm.state_size", "linear_key_head_dim");

const fn count(in_gguf: &'static str, in_config: &'static str) -> Count {
    Count {
        in_gguf,
        in_config,
        default: None,
    }
}

impl Count {
    pub fn of_gguf(self, gguf: &Checkpoint) -> Option<u64> {
        match gguf.metadata().get(&self.gguf_key(gguf)) {
            Some(stated) => stated.parse().ok(),
            None => self.default?.of_gguf(gguf),
        }
    }

    pub fn of_config(self, config: &ModelConfig) -> Option<u64> {
        let stated = config.setting(self.in_config);
        if stated.is_null() {
            return self.default?.of_config(config);
        }
        stated.as_u64()
    }

    /// Words the difference, if both state it and they differ.
    pub fn disagreement(self, gguf: &Checkpoint, config: &ModelConfig) -> Option<String> {
        let found = self.of_gguf(gguf)?;
        let expected = self.of_config(config)?;
        if found == expected {
            return None;
        }
        Some(format!(
            "the GGUF's {} is {found}, and {} in {CONFIG_FILE} is {expected}",
            self.gguf_key(gguf),
            self.in_config
        ))
    }

    fn gguf_key(self, gguf: &Checkpoint) -> String {
        format!("{}.{}", stated_architecture(gguf), self.in_gguf)
    }
}
