//! `stdiff policy` writes no map for tensors that a converter put in each other's places.

use crate::support::{Model, Tensor, TestDir};

const LAYERS: u64 = 4;

fn part(layer: u64, role: char) -> Tensor {
    Tensor::random(layer * 1000 + u64::from(role), &[8, 6])
}

fn joined(parts: impl IntoIterator<Item = Tensor>) -> Tensor {
    let values: Vec<f32> = parts.into_iter().flat_map(|part| part.values()).collect();
    Tensor::floats(&values).reshape(&[values.len() / 6, 6])
}

/// A tensor for each layer and role, with this name and these values.
fn model(name: impl Fn(u64, char) -> String, values: impl Fn(u64, char) -> Tensor) -> Model {
    let mut model = Model::new();
    for layer in 0..LAYERS {
        for role in ['q', 'k', 'v'] {
            model.insert(&name(layer, role), values(layer, role));
        }
    }
    model
}

fn original() -> Model {
    model(|layer, role| format!("h.{layer}.{role}_proj.weight"), part)
}

fn with_layers_swapped(layer: u64, role: char) -> Tensor {
    part([0, 2, 1, 3][layer as usize], role)
}

fn with_roles_swapped(layer: u64, role: char) -> Tensor {
    match (layer, role) {
        (2, 'q') => part(2, 'k'),
        (2, 'k') => part(2, 'q'),
        _ => part(layer, role),
    }
}

fn ported_name(layer: u64, role: char) -> String {
    format!("blk.{layer}.attn_{role}.weight")
}

#[test]
fn a_swap_is_seen_through_a_transpose() {
    let policy = |values: fn(u64, char) -> Tensor| {
        let port = model(ported_name, |layer, role| {
            values(layer, role).permuted(&[1, 0])
        });
        TestDir::with_models(&original(), &port).run("policy a b")
    };
    policy(part).assert_success();
    policy(with_layers_swapped).assert_refused(&["traded places"]);
    policy(with_roles_swapped).assert_refused(&["traded places"]);
}

#[test]
fn a_swap_is_seen_through_a_fusion() {
    let policy = |values: fn(u64, char) -> Tensor| {
        let fused = |layer, _| joined(['q', 'k', 'v'].map(|role| values(layer, role)));
        let port = model(|layer, _| format!("h.{layer}.qkv.weight"), fused);
        TestDir::with_models(&original(), &port).run("policy a b")
    };
    policy(part).assert_success();
    policy(with_layers_swapped).assert_refused(&["traded places"]);
}

#[test]
fn a_swap_is_seen_in_ggufs_spelling() {
    let dir = TestDir::with_models(&original(), &model(ported_name, with_roles_swapped));
    dir.run("a b --allow renamed").assert_gate_failed();
}

#[test]
fn experts_in_the_order_of_their_names_as_text_are_refused() {
    let mut experts = Model::new();
    for index in 0..12 {
        experts.insert(&format!("experts.{index}.w"), part(index, 'w'));
    }
    let as_text = [0, 1, 10, 11, 2, 3, 4, 5, 6, 7, 8, 9].map(|index| part(index, 'w'));
    let stacked = Model::new().with("experts.w", joined(as_text).reshape(&[12, 8, 6]));

    TestDir::with_models(&experts, &stacked)
        .run("policy a b")
        .assert_refused(&["1.w, 10.w"]);
}

#[test]
fn a_filter_does_not_hide_the_other_half_of_a_swap() {
    let gate = |values: fn(u64, char) -> Tensor, filter: &str| {
        let dir = TestDir::with_models(&original(), &model(ported_name, values));
        dir.run(&format!("a b --allow renamed {filter}"))
    };
    for filter in [
        "--only h.2.q_proj.*",
        "--only blk.2.attn_q.*",
        "--ignore *k_proj* --ignore h.1.*",
    ] {
        gate(part, filter).assert_success();
        gate(with_layers_swapped, filter).assert_gate_failed();
        gate(with_roles_swapped, filter).assert_gate_failed();
    }
}

#[test]
fn the_output_projection_trades_places_too() {
    let named = |first: &str, second: &str| {
        Model::new()
            .with(first, part(0, 'v'))
            .with(second, part(0, 'o'))
    };
    let gate =
        |after| TestDir::with_models(&named("a.wv", "a.wo"), &after).run("a b --allow renamed");

    gate(named("b.v_proj", "b.o_proj")).assert_success();
    gate(named("b.o_proj", "b.v_proj")).assert_gate_failed();
}

#[test]
fn swaps_are_seen_in_the_names_of_image_models() {
    let named = |[first, second]: [&str; 2]| {
        Model::new()
            .with(first, part(0, 'v'))
            .with(second, part(0, 'o'))
    };
    let cases = [
        (
            [
                "lora_unet_blocks_2_attn1_to_q",
                "lora_unet_blocks_10_attn1_to_q",
            ],
            ["blocks.2.attn1.to_q", "blocks.10.attn1.to_q"],
        ),
        (
            [
                "transformer_blocks.0.ff.net.2",
                "transformer_blocks.1.ff.net.2",
            ],
            ["blocks.0.mlp.fc2", "blocks.1.mlp.fc2"],
        ),
        (
            ["a.to_q.w", "a.add_q_proj.w"],
            ["b.to_q.v", "b.add_q_proj.v"],
        ),
    ];
    for (before, [first, second]) in cases {
        let gate =
            |after| TestDir::with_models(&named(before), &named(after)).run("a b --allow renamed");
        gate([first, second]).assert_success();
        gate([second, first]).assert_gate_failed();
    }
}
