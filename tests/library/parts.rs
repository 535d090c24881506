//! A comparison whose values other workers read.

use std::cell::Cell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use stdiff::{Checkpoint, ErrorKind, Executor, Format, Options, Report, Result, Settings, Style};

use crate::{fixture, single};

/// Runs each part as another process would, with `work`.
struct Workers<Work> {
    work: Work,
    parts: Cell<usize>,
}

impl<Work: Fn(&[u8]) -> Result<Vec<u8>>> Executor for Workers<Work> {
    fn run(&self, parts: &[Vec<u8>], accept: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.parts.set(parts.len());
        for part in parts {
            accept(&(self.work)(part)?)?;
        }
        Ok(())
    }
}

fn workers<Work: Fn(&[u8]) -> Result<Vec<u8>>>(work: Work) -> Workers<Work> {
    let parts = Cell::new(0);
    Workers { work, parts }
}

fn open(path: impl AsRef<Path>) -> Checkpoint {
    Checkpoint::open(path).unwrap()
}

/// The page has the pictures, which the JSON leaves out.
fn rendered(report: &Report) -> Vec<u8> {
    let mut bytes = Vec::new();
    for format in [Format::Json, Format::Html] {
        report.write(format, &Style::default(), &mut bytes).unwrap();
    }
    bytes
}

#[test]
fn one_large_tensor_is_shared_out_and_gives_the_same_report() {
    const COUNT: usize = 2_200_000;
    let before = Vec::from_iter((0..COUNT).map(|index| (index % 1001) as f32));
    let mut after = before.clone();
    after[7] = 0.1;
    after[COUNT - 1] = f32::NAN;
    let before = single(&[COUNT as u64], before);
    let after = single(&[COUNT as u64], after);
    let options = Options::default();
    let workers = workers(|part| stdiff::measure_part(&before, &after, &options, part));

    let in_parts = stdiff::compare_in_parts(&before, &after, &options, &workers).unwrap();

    assert_eq!(workers.parts.get(), 2);
    let at_once = stdiff::compare(&before, &after, &options).unwrap();
    assert!(rendered(&in_parts) == rendered(&at_once));
}

#[test]
fn every_kind_of_sum_reaches_the_report() {
    let base = fixture("lora/bf16/base");
    let merged = fixture("lora/bf16/merged");
    let folder = tempfile::tempdir().unwrap();
    let fingerprint = folder.path().join("base.json");
    let text = stdiff::fingerprint(&open(&base), &Default::default()).unwrap();
    fs::write(&fingerprint, text.to_string()).unwrap();
    let adapter = fixture("lora/bf16/adapter");
    let cases: [(&Path, &str, &Path); 5] = [
        (&base, "atol", "0.001".as_ref()),
        (&base, "max-ulps", "1".as_ref()),
        (&base, "lora", &adapter),
        (&fingerprint, "max-rel-l2", "1%".as_ref()),
        (&fixture("formats/zip.bin"), "allow", "added".as_ref()),
    ];
    for (before, name, value) in cases {
        let mut settings = Settings::default();
        settings.set(name, value).unwrap();
        let options = || {
            let mut options = settings.options().unwrap();
            options.pictures = true;
            options
        };
        let workers =
            workers(|part| stdiff::measure_part(&open(before), &open(&merged), &options(), part));

        let in_parts =
            stdiff::compare_in_parts(&open(before), &open(&merged), &options(), &workers);

        assert_eq!(workers.parts.get(), 1, "{name}");
        let at_once = stdiff::compare(&open(before), &open(&merged), &options());
        assert!(
            rendered(&in_parts.unwrap()) == rendered(&at_once.unwrap()),
            "{name}"
        );
    }
}

/// What goes wrong where the driver has the fixture and default options, and its worker has these.
fn error_of_worker(path: PathBuf, options: &Options) -> ErrorKind {
    let driver = open(fixture("formats/zip.safetensors"));
    let workers = workers(|part| stdiff::measure_part(&driver, &open(&path), options, part));
    let outcome = stdiff::compare_in_parts(&driver, &driver, &Options::default(), &workers);
    outcome.unwrap_err().kind()
}

#[test]
fn a_worker_with_another_file_or_other_options_is_an_error() {
    let original = fixture("formats/zip.safetensors");
    let folder = tempfile::tempdir().unwrap();
    let rewritten = folder.path().join("zip.safetensors");
    fs::copy(&original, &rewritten).unwrap();
    let file = File::options().write(true).open(&rewritten).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let mut tolerant = Options::default();
    tolerant.policy.limits.atol = Some(1.0);

    assert_eq!(
        error_of_worker(rewritten, &Options::default()),
        ErrorKind::Changed
    );
    assert_eq!(error_of_worker(original, &tolerant), ErrorKind::Changed);
}

type Accept<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// Measures the one part of a tiny comparison, and does this with the answer.
struct Careless(fn(Accept, Vec<u8>) -> Result<()>);

impl Executor for Careless {
    fn run(&self, parts: &[Vec<u8>], accept: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let model = single(&[1], vec![1.0]);
        self.0(
            accept,
            stdiff::measure_part(&model, &model, &Options::default(), &parts[0])?,
        )
    }
}

#[test]
fn an_answer_that_is_lost_repeated_or_cut_is_an_error() {
    let model = single(&[1], vec![1.0]);
    let compare =
        |executor| stdiff::compare_in_parts(&model, &model, &Options::default(), &executor);

    assert!(compare(Careless(|accept, answer| accept(&answer))).is_ok());
    assert!(compare(Careless(|_, _| Ok(()))).is_err());
    assert!(
        compare(Careless(
            |accept, answer| accept(&answer).and(accept(&answer))
        ))
        .is_err()
    );
    assert!(
        compare(Careless(|accept, answer| accept(
            &answer[..answer.len() - 1]
        )))
        .is_err()
    );
}

#[test]
fn an_answer_with_any_byte_changed_is_an_error() {
    let before = single(&[2], vec![1.0, 2.0]);
    let after = single(&[2], vec![1.0, 3.0]);
    let options = Options::default();
    let answer_len = Cell::new(1);
    let mut position = 0;
    while position < answer_len.get() {
        let workers = workers(|part| {
            let mut answer = stdiff::measure_part(&before, &after, &options, part)?;
            answer_len.set(answer.len());
            answer[position] ^= 1;
            Ok(answer)
        });
        let result = stdiff::compare_in_parts(&before, &after, &options, &workers);
        assert!(result.is_err(), "byte {position}");
        position += 1;
    }
}
