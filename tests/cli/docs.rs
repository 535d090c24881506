//! The documentation is true: the manual's outputs, the help, the man page and the completions.
//!
//! On the pages in [`PAGES`], a `console` block is a transcript. A line that starts with `$ ` is a
//! command, which is run among the demo's samples. The lines after it are what it prints, and a
//! line `…` stands for any that are left out.

use std::fs;
use std::path::Path;

use crate::support::{TestDir, assert_contains, assert_lacks};

const PAGES: [&str; 11] = [
    "README.md",
    "docs/guide.md",
    "docs/derived.md",
    "docs/figures.md",
    "docs/findings.md",
    "docs/formats.md",
    "docs/gate.md",
    "docs/html.md",
    "docs/inputs.md",
    "docs/screen.md",
    "docs/series.md",
];

const PROMPT: &str = "$ ";
const OMISSION: &str = "…\n";

/// A command, and what a page says that it prints.
struct Example {
    command: String,
    shown: String,
}

#[test]
fn every_transcript_is_what_its_commands_print() {
    let dir = TestDir::new();
    run_demo(&dir);

    for page in PAGES {
        let examples = examples(page);
        assert!(!examples.is_empty(), "{page} has no transcript");
        for Example { command, shown } in examples {
            let printed = run(&dir, &command);
            assert!(
                is_excerpt(&shown, &printed),
                "{page}: `{command}` prints\n{printed}\nand not\n{shown}"
            );
        }
    }
}

#[test]
fn the_readme_shows_what_the_demo_prints() {
    let printed = run_demo(&TestDir::new());

    // The library suggests no command line.
    let shown = &examples("README.md")[0].shown;
    let is_report = |line: &&str| !line.starts_with("  stdiff show");
    let report: String = shown.split_inclusive('\n').filter(is_report).collect();
    assert_eq!(report, printed);
}

#[test]
fn an_excerpt_leaves_out_only_what_it_marks() {
    let printed = "a\nb\nc\nd\n";

    for shown in [printed, "a\n…\nd\n", "…\nb\n…\n", "…\nb\n…\nd\n"] {
        assert!(is_excerpt(shown, printed), "{shown}");
    }
    for shown in ["", "a\nd\n", "b\n…\n", "…\nc\n", "…\nc\n…\nb\n…\n"] {
        assert!(!is_excerpt(shown, printed), "{shown}");
    }
}

#[test]
fn the_short_help_fits_two_screens_and_the_long_one_has_the_rest() {
    const TWO_SCREENS: usize = 72;
    let dir = TestDir::new();

    let short = dir.run("-h").assert_success().stdout;
    let long = dir.run("--help").assert_success().stdout;

    assert!(short.lines().count() <= TWO_SCREENS, "{short}");
    assert_lacks(&short, "--max-ulps");
    assert_contains(&long, "--max-ulps");
}

#[test]
fn completions_and_the_man_page_know_the_flags() {
    for command in ["completions bash", "completions zsh", "man"] {
        let text = TestDir::new().run(command).assert_success().stdout;

        // A man page puts a backslash before each hyphen.
        let unescaped = text.replace('\\', "");
        for flag in ["--max-rel-l2", "--max-ulps"] {
            assert!(unescaped.contains(flag), "{command}: {flag}");
        }
    }
}

/// Saves the samples in `dir`, and returns what the demo prints.
fn run_demo(dir: &TestDir) -> String {
    // `cargo test` builds the examples, next to the binary.
    let binary = Path::new(env!("CARGO_BIN_EXE_stdiff"));
    let demo = binary.with_file_name("examples").join("demo");

    let output = dir.command(demo).arg(".").output();
    let output = output.expect("run `cargo build --examples`, or all of `cargo test`");
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn examples(page: &str) -> Vec<Example> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(page);
    let text = fs::read_to_string(path).unwrap();
    let fenced = text.split("```").skip(1).step_by(2);
    let transcripts = fenced.filter_map(|block| block.strip_prefix("console\n"));

    let mut examples = Vec::new();
    for line in transcripts.flat_map(|block| block.split_inclusive('\n')) {
        if let Some(command) = line.strip_prefix(PROMPT) {
            let command = command.trim_end().to_owned();
            let shown = String::new();
            examples.push(Example { command, shown });
        } else {
            let example = examples.last_mut().expect("a command comes first");
            example.shown.push_str(line);
        }
    }
    examples
}

/// What a terminal would show for `stdiff ARGS` or `cat FILE`.
fn run(dir: &TestDir, command: &str) -> String {
    let words = shlex::split(command).expect("the quotes are closed");
    match words.as_slice() {
        [program, file] if program == "cat" => dir.read(file),
        [program, args @ ..] if program == "stdiff" => {
            let output = dir.stdiff().args(args).output().unwrap();
            String::from_utf8([output.stderr, output.stdout].concat()).unwrap()
        }
        _ => panic!("a transcript cannot run `{command}`"),
    }
}

/// Whether `shown` is `printed`, but for the lines that each [`OMISSION`] stands for.
fn is_excerpt(shown: &str, printed: &str) -> bool {
    let Some((start, shown_rest)) = shown.split_once(OMISSION) else {
        return shown == printed;
    };
    let Some(rest) = printed.strip_prefix(start) else {
        return false;
    };
    let mut line_starts = rest.match_indices('\n').map(|(end, _)| end + 1);
    line_starts.any(|start| is_excerpt(shown_rest, &rest[start..]))
}
