//! The kernels on one thread, from memory: `cargo bench --bench kernels`.

use std::num::NonZeroUsize;

use criterion::{Criterion, Throughput};
use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use stdiff::{Checkpoint, Options};

const ELEMENTS: usize = 1 << 22;

fn checkpoint(seed: u64, dtype: Dtype) -> Checkpoint {
    let mut rng = fastrand::Rng::with_seed(seed);
    let values = (0..ELEMENTS).map(|_| rng.f32() - 0.5);
    let bytes: Vec<u8> = match dtype {
        Dtype::BF16 => values
            .flat_map(|value| bf16::from_f32(value).to_le_bytes())
            .collect(),
        Dtype::F16 => values
            .flat_map(|value| f16::from_f32(value).to_le_bytes())
            .collect(),
        Dtype::F32 => values.flat_map(f32::to_le_bytes).collect(),
        Dtype::F64 => values
            .flat_map(|value| f64::from(value).to_le_bytes())
            .collect(),
        _ => values.map(|value| (value * 120.0 + 60.0) as u8).collect(),
    };
    let tensor = TensorView::new(dtype, vec![ELEMENTS / 1024, 1024], &bytes).unwrap();
    Checkpoint::from_bytes(
        "bench",
        safetensors::serialize([("w", tensor)], None).unwrap(),
    )
    .unwrap()
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group(stdiff::instruction_set());
    group.throughput(Throughput::Elements(ELEMENTS as u64));
    let mut case = |name: &str, before: Checkpoint, after: Checkpoint, adjust: fn(&mut Options)| {
        let mut options = Options::default();
        options.threads = Some(NonZeroUsize::MIN);
        adjust(&mut options);
        group.bench_function(name, |bencher| {
            bencher.iter(|| stdiff::compare(&before, &after, &options).unwrap())
        });
    };
    // F64 takes the plain kernel, and so shows what the vector one gains.
    for dtype in [
        Dtype::BF16,
        Dtype::F16,
        Dtype::F32,
        Dtype::F8_E4M3,
        Dtype::F64,
    ] {
        case(
            &dtype.to_string(),
            checkpoint(0, dtype),
            checkpoint(1, dtype),
            |_| {},
        );
    }
    let bf16 = |seed| checkpoint(seed, Dtype::BF16);
    case("equal", bf16(0), bf16(0), |_| {});
    case("tolerance", bf16(0), bf16(1), |options| {
        options.policy.limits.rtol = Some(0.1)
    });
    case("pictures", bf16(0), bf16(1), |options| {
        options.pictures = true
    });
    case("cast", checkpoint(0, Dtype::F32), bf16(0), |options| {
        options.policy.cast = Some(stdiff::Dtype::BF16)
    });
    group.finish();
    criterion.final_summary();
}
