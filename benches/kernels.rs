//! The kernels on one thread, from memory: `cargo bench --bench kernels`.
//!
//! The group is named for the instruction set, so that figures from different sets are kept apart.

use std::num::NonZeroUsize;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, Throughput};
use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use stdiff::{Checkpoint, Options};

const ROWS: usize = 4096;
const COLUMNS: usize = 1024;
const ELEMENTS: usize = ROWS * COLUMNS;

const BEFORE_SEED: u64 = 0;
const AFTER_SEED: u64 = 1;

type Group<'a> = BenchmarkGroup<'a, WallTime>;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group(stdiff::instruction_set());
    group.throughput(Throughput::Elements(ELEMENTS as u64));

    bench_dtypes(&mut group);
    bench_equal(&mut group);
    bench_tolerance(&mut group);
    bench_pictures(&mut group);
    bench_cast(&mut group);

    group.finish();
    criterion.final_summary();
}

/// F64 takes the plain kernel, and so shows what the vector one gains.
fn bench_dtypes(group: &mut Group) {
    for dtype in [
        Dtype::BF16,
        Dtype::F16,
        Dtype::F32,
        Dtype::F8_E4M3,
        Dtype::F64,
    ] {
        let pair = Pair::unrelated(dtype);
        bench(group, &dtype.to_string(), &pair, Options::default());
    }
}

/// Where the bytes are equal, one side's statistics serve both.
fn bench_equal(group: &mut Group) {
    let pair = Pair {
        before: random_checkpoint(BEFORE_SEED, Dtype::BF16),
        after: random_checkpoint(BEFORE_SEED, Dtype::BF16),
    };
    bench(group, "equal", &pair, Options::default());
}

fn bench_tolerance(group: &mut Group) {
    let mut options = Options::default();
    options.policy.limits.rtol = Some(0.1);
    bench(group, "tolerance", &Pair::unrelated(Dtype::BF16), options);
}

fn bench_pictures(group: &mut Group) {
    let mut options = Options::default();
    options.pictures = true;
    bench(group, "pictures", &Pair::unrelated(Dtype::BF16), options);
}

fn bench_cast(group: &mut Group) {
    let pair = Pair {
        before: random_checkpoint(BEFORE_SEED, Dtype::F32),
        after: random_checkpoint(BEFORE_SEED, Dtype::BF16),
    };
    let mut options = Options::default();
    options.policy.cast = Some(stdiff::Dtype::BF16);
    bench(group, "cast", &pair, options);
}

fn bench(group: &mut Group, name: &str, pair: &Pair, mut options: Options) {
    options.threads = Some(NonZeroUsize::MIN);
    group.bench_function(name, |bencher| {
        bencher.iter(|| stdiff::compare(&pair.before, &pair.after, &options).unwrap());
    });
}

struct Pair {
    before: Checkpoint,
    after: Checkpoint,
}

impl Pair {
    fn unrelated(dtype: Dtype) -> Self {
        Self {
            before: random_checkpoint(BEFORE_SEED, dtype),
            after: random_checkpoint(AFTER_SEED, dtype),
        }
    }
}

/// A checkpoint of one matrix.
fn random_checkpoint(seed: u64, dtype: Dtype) -> Checkpoint {
    let data = random_data(seed, dtype);
    let matrix = TensorView::new(dtype, vec![ROWS, COLUMNS], &data).unwrap();
    let file = safetensors::serialize([("w", matrix)], None).unwrap();
    Checkpoint::from_bytes("bench", file).unwrap()
}

fn random_data(seed: u64, dtype: Dtype) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let values = (0..ELEMENTS).map(|_| rng.f32() - 0.5);
    match dtype {
        Dtype::BF16 => values
            .map(bf16::from_f32)
            .flat_map(bf16::to_le_bytes)
            .collect(),
        Dtype::F16 => values
            .map(f16::from_f32)
            .flat_map(f16::to_le_bytes)
            .collect(),
        Dtype::F32 => values.flat_map(f32::to_le_bytes).collect(),
        Dtype::F64 => values.map(f64::from).flat_map(f64::to_le_bytes).collect(),
        // These codes run from 0 to 120. Code 127 is NaN, which would leave the vector kernel.
        Dtype::F8_E4M3 => values.map(|value| (value * 120.0 + 60.0) as u8).collect(),
        other => panic!("no random data for {other}"),
    }
}
