//! The README's output is real, and every recipe does what its page says.

use safetensors::Dtype;

use crate::support::*;

/// The fenced blocks of one language.
fn blocks<'a>(page: &'a str, language: &str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn the_readme_shows_what_the_demo_prints() {
    // `cargo test` builds the examples, next to the binary.
    let binary = std::path::Path::new(env!("CARGO_BIN_EXE_stdiff"));
    let output = std::process::Command::new(binary.with_file_name("examples").join("demo"))
        .output()
        .expect("run all of `cargo test`");
    assert_eq!(
        blocks(include_str!("../../README.md"), "text").next(),
        Some(&*String::from_utf8(output.stdout).unwrap())
    );
}

#[test]
fn every_recipe_passes_a_good_checkpoint_and_fails_a_bad_one() {
    let page = include_str!("../../docs/recipes.md");
    let base = llama(2);
    let rounded: Model = base
        .iter()
        .map(|(name, w)| (name.clone(), w.to(Dtype::BF16)))
        .collect();
    let tune = with(
        &tuned(&base, 0.01),
        [(
            "model.embed_tokens.weight",
            base["model.embed_tokens.weight"].clone(),
        )],
    );
    let lora = |file: &str| std::fs::read(fixtures("lora/bf16").join(file)).unwrap();
    let formats = |file: &str| std::fs::read(fixtures("formats").join(file)).unwrap();

    for good in [true, false] {
        let desk = Desk::new();
        let spoil = |model: &Model| {
            if good {
                model.clone()
            } else {
                tuned(model, 0.5)
            }
        };
        desk.save("base/model.safetensors", &base)
            .save("bf16/model.safetensors", &spoil(&rounded))
            .save("tuned/model.safetensors", &spoil(&tune));
        desk.save(
            "probe/model.safetensors",
            &spoil(&with(&base, [("classifier.weight", random(77, &[2, 16]))])),
        );
        desk.write("pytorch_model.bin", formats("zip.bin")).write(
            "model.safetensors",
            formats(if good {
                "zip.safetensors"
            } else {
                "legacy.safetensors"
            }),
        );
        desk.write("llm/model.safetensors", lora("base/model.safetensors"));
        desk.write(
            "merged/model.safetensors",
            lora(if good {
                "merged/model.safetensors"
            } else {
                "base/model.safetensors"
            }),
        );
        [
            "adapter/adapter_config.json",
            "adapter/adapter_model.safetensors",
        ]
        .into_iter()
        .for_each(|file| _ = desk.write(file, lora(file)));
        desk.write("stdiff.toml", blocks(page, "toml").next().unwrap());

        let commands: Vec<_> = blocks(page, "sh").flat_map(str::lines).collect();
        assert_eq!(commands.len(), 6);
        commands.iter().for_each(|command| {
            _ = desk.exits(
                i32::from(!good),
                &command.strip_prefix("stdiff ").unwrap().replace('\'', ""),
            )
        });
    }
}
