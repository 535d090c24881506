//! What a person reads.

use insta::assert_snapshot;
use safetensors::Dtype;
use stdiff::{Checkpoint, Format, Options, Style};
use unicode_width::UnicodeWidthStr;

use crate::support::*;

/// A fine-tune with a new head, a grown vocabulary, norms that never trained and a layer left alone.
fn fine_tune() -> Desk {
    let before = with(
        &llama(12),
        [
            ("mlm.dense.weight", random(90, &[16, 16])),
            ("mlm.dense.bias", random(91, &[16])),
        ],
    );
    let share = |name: &str| {
        0.01 * (name.len() % 5 + 1) as f32
            * name
                .split('.')
                .nth(2)
                .and_then(|n| n.parse().ok())
                .map_or(1.0, |n: f32| n + 1.0)
    };
    let moves = |name: &str| !name.contains("norm") && !name.contains(".4.");
    let mut after: Model = llama(12)
        .into_iter()
        .map(|(name, w)| {
            (
                name.clone(),
                if moves(&name) {
                    w.tuned(1, share(&name))
                } else {
                    w
                },
            )
        })
        .collect();
    after.extend(model([
        ("classifier.weight", random(92, &[2, 16])),
        ("model.embed_tokens.weight", random(0, &[42, 16])),
    ]));
    let config = |bits| {
        format!(
            r#"{{"groups": {:?}, "bits": {bits}, "method": "own"}}"#,
            Vec::from_iter(0..200)
        )
    };
    let desk = Desk::new();
    desk.write(
        "a",
        serialized(&before, &[("format", "pt"), ("settings", &config(8))]),
    )
    .write("b", serialized(&after, &[("settings", &config(4))]));
    desk
}

fn at_width(desk: &Desk, width: usize) -> String {
    let [before, after] = ["a", "b"].map(|name| {
        Checkpoint::from_bytes(name, std::fs::read(desk.path.join(name)).unwrap()).unwrap()
    });
    let (mut style, mut text) = (Style::default(), Vec::new());
    style.width = width;
    stdiff::compare(&before, &after, &Options::default())
        .unwrap()
        .write(Format::Text, &style, &mut text)
        .unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn a_fine_tune() {
    let desk = fine_tune();
    assert_snapshot!("wide", desk.exits(1, "a b"));
    assert_snapshot!("narrow", at_width(&desk, 80));
    assert_snapshot!(
        "gated",
        desk.exits(
            1,
            "a b --top 1 --max-rel-l2 0.3 --frozen *norm* --allow removed:mlm.*"
        )
    );
    assert_snapshot!(
        "markdown",
        desk.exits(1, "a b --max-rel-l2 0.3 --format markdown")
    );
}

#[test]
fn inspect() {
    let desk = Desk::new();
    let odd = [
        (
            "model.layers.2.mlp.up_proj.weight",
            floats(&[f32::NAN, 1.0]).to(Dtype::BF16),
        ),
        ("step", typed(Dtype::I64, &[7i64]).shaped(&[])),
    ];
    desk.write(
        "m",
        serialized(
            &with(&llama(4), odd),
            &[("quantization", r#"{"bits":8,"symmetric":true}"#)],
        ),
    );
    assert_snapshot!(
        "table",
        desk.exits(0, "inspect m --stats --metadata --ignore *.[0-1].*")
    );
    assert_snapshot!("tree", desk.exits(0, "inspect m --tree"));
    assert!(
        !desk
            .exits(0, "inspect m --tree --no-aggregate")
            .contains("[0-")
    );
    assert_eq!(
        desk.json("inspect m --no-sort").list("tensors")[0]["name"],
        "step"
    );
}

#[test]
fn every_printed_family_can_be_pasted_into_a_flag() {
    let desk = fine_tune();
    let screen = desk.exits(1, "a b");
    let families: Vec<_> = screen
        .split_whitespace()
        .filter(|word| word.contains(".[") || word.contains('*') && word.len() > 1)
        .collect();
    assert!(families.len() >= 5);
    families.iter().for_each(|family| {
        assert!(
            !desk
                .json(&format!("a b --only {family}"))
                .list("tensors")
                .is_empty()
        )
    });
}

#[test]
fn shown_plus_hidden_is_the_total() {
    let desk = Desk::pair(&llama(5), &tuned(&llama(5), 0.1));
    let screen = desk.exits(1, "a b --all --top 4 --sort name");
    let rows: Vec<_> = screen
        .lines()
        .filter(|line| line.starts_with("~ model"))
        .collect();
    assert!(
        rows.len() == 4 && rows[0].contains("embed_tokens") && screen.contains("18 more changed")
    );
}

#[test]
fn no_line_passes_the_width_and_colour_is_an_addition() {
    let side = |value| {
        with(
            &llama(3),
            [
                (&"层".repeat(70), floats(&[value])),
                (&format!("{} ::error::x", "w".repeat(38)), floats(&[value])),
            ],
        )
    };
    let desk = Desk::pair(&side(1.0), &tuned(&side(2.0), 0.1));
    for width in 40..=130 {
        let screen = at_width(&desk, width);
        assert!(
            screen
                .lines()
                .all(|line| line.width() <= width && !line.trim_start().starts_with("::")),
            "{screen}"
        );
    }
    let coloured = desk.exits(1, "a b --color always");
    assert!(coloured.contains('\x1b'));
    assert_eq!(
        anstream::adapter::strip_str(&coloured).to_string(),
        desk.exits(1, "a b")
    );
}
