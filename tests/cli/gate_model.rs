//! The gate against a naive model of it, over random pairs and policies.

use fastrand::Rng;
use stdiff::{Checkpoint, Kind, Limits, Options, Policy};

use crate::support::{Model, Tensor};

const ROUNDS: u64 = 600;
const NAMES: [&str; 3] = ["t0", "t1", "t2"];
const LEN: usize = 6;
const ALLOWABLE: [Kind; 4] = [Kind::Added, Kind::Removed, Kind::Changed, Kind::Nonfinite];

/// One tensor on each side that has it.
struct Case {
    name: &'static str,
    before: Option<Vec<f32>>,
    after: Option<Vec<f32>>,
}

#[test]
fn the_gate_agrees_with_a_naive_model() {
    let mut passes = 0;
    for seed in 0..ROUNDS {
        let mut rng = Rng::with_seed(seed);
        let cases = random_cases(&mut rng);
        let policy = random_policy(&mut rng, &cases);

        let expected = model_passes(&cases, &policy);
        assert_eq!(gate_passes(&cases, &policy), expected, "seed {seed}");
        passes += u64::from(expected);
    }
    let both_are_common = (ROUNDS / 10..ROUNDS * 9 / 10).contains(&passes);
    assert!(both_are_common, "{passes} of {ROUNDS} passed");
}

#[test]
fn a_second_tolerance_never_turns_a_failure_into_a_pass() {
    let mut failures = 0;
    for seed in 0..ROUNDS {
        let mut rng = Rng::with_seed(seed);
        let cases = random_cases(&mut rng);
        let mut policy = random_policy(&mut rng, &cases);
        policy.limits = Limits::default();
        let first = rng.usize(..TOLERANCES);
        set_tolerance(&mut policy.limits, first, &mut rng);
        if gate_passes(&cases, &policy) {
            continue;
        }

        let second = (first + rng.usize(1..TOLERANCES)) % TOLERANCES;
        set_tolerance(&mut policy.limits, second, &mut rng);
        assert!(!gate_passes(&cases, &policy), "seed {seed}");
        failures += 1;
    }
    assert!(failures > ROUNDS / 10, "only {failures} failed at first");
}

fn random_cases(rng: &mut Rng) -> Vec<Case> {
    let mut cases = Vec::new();
    for name in NAMES {
        let before: Vec<f32> = (0..LEN).map(|_| rng.f32() - 0.5).collect();
        let mut after = before.clone();
        let step = [0.001, 0.03, 1.0][rng.usize(..3)];
        for _ in 0..rng.usize(..3) {
            after[rng.usize(..LEN)] += step * (rng.f32() + 0.5);
        }
        if rng.usize(..12) == 0 {
            after[rng.usize(..LEN)] = f32::NAN;
        }
        let mut case = Case {
            name,
            before: Some(before),
            after: Some(after),
        };
        match rng.usize(..12) {
            0 => case.before = None,
            1 => case.after = None,
            _ => {}
        }
        cases.push(case);
    }
    cases
}

fn random_policy(rng: &mut Rng, cases: &[Case]) -> Policy {
    let mut policy = Policy::default();
    for _ in 0..rng.usize(..3) {
        set_tolerance(&mut policy.limits, rng.usize(..TOLERANCES), rng);
    }
    for kind in ALLOWABLE {
        if rng.usize(..3) == 0 {
            policy.allow.push(kind.into());
        }
    }
    for case in cases {
        match rng.usize(..10) {
            0 => policy.frozen.push(case.name.parse().unwrap()),
            1 => policy.expect_changed.push(case.name.parse().unwrap()),
            _ => {}
        }
    }
    policy
}

/// `atol` and `rtol` are one tolerance, which their sum bounds.
const TOLERANCES: usize = 4;

fn set_tolerance(limits: &mut Limits, which: usize, rng: &mut Rng) {
    let mut size = || Some([0.0, 0.01, 0.2, 0.9][rng.usize(..4)]);
    match which {
        0 => {
            limits.atol = size();
            limits.rtol = size();
        }
        1 => limits.max_rel_l2 = size(),
        2 => limits.max_changed_fraction = size(),
        _ => limits.min_cosine = size().map(|size| 0.999_99 - size),
    }
}

fn gate_passes(cases: &[Case], policy: &Policy) -> bool {
    let open = |side: fn(&Case) -> &Option<Vec<f32>>| {
        let mut model = Model::new();
        for case in cases {
            if let Some(values) = side(case) {
                model.insert(case.name, Tensor::floats(values));
            }
        }
        Checkpoint::from_bytes("side", model.to_bytes()).unwrap()
    };
    let mut options = Options::default();
    options.policy = policy.clone();
    let report = stdiff::compare(
        &open(|case| &case.before),
        &open(|case| &case.after),
        &options,
    );
    report.unwrap().gate.passed
}

/// The verdict as docs/gate.md words it.
fn model_passes(cases: &[Case], policy: &Policy) -> bool {
    let has_pair = cases
        .iter()
        .any(|case| case.before.is_some() && case.after.is_some());
    let has_limits = policy.limits != Limits::default();
    (has_pair || !has_limits) && cases.iter().all(|case| tensor_passes(case, policy))
}

fn tensor_passes(case: &Case, policy: &Policy) -> bool {
    let allows = |kind| policy.allow.iter().any(|allowance| allowance.kind == kind);
    let is_frozen = policy
        .frozen
        .iter()
        .any(|pattern| pattern.as_str() == case.name);
    let must_change = policy
        .expect_changed
        .iter()
        .any(|pattern| pattern.as_str() == case.name);
    let has_nan = case.after.iter().flatten().any(|value| value.is_nan());
    if has_nan && !allows(Kind::Nonfinite) {
        return false;
    }
    let (Some(before), Some(after)) = (&case.before, &case.after) else {
        let kind = if case.after.is_some() {
            Kind::Added
        } else {
            Kind::Removed
        };
        return allows(kind) && !is_frozen && !must_change;
    };

    let elements = before
        .iter()
        .zip(after)
        .filter(|(_, after)| !after.is_nan());
    let finite: Vec<Element> = elements
        .map(|(&before, &after)| Element {
            before: before.into(),
            after: after.into(),
        })
        .collect();
    let has_changed = finite.iter().any(|element| element.before != element.after);
    if is_frozen {
        return !has_changed && !has_nan;
    }
    if !has_changed {
        return !must_change;
    }
    if allows(Kind::Changed) {
        return true;
    }
    if policy.limits == Limits::default() {
        return must_change;
    }
    meets_limits(&finite, policy.limits)
}

struct Element {
    before: f64,
    after: f64,
}

fn meets_limits(elements: &[Element], limits: Limits) -> bool {
    let sum = |term: fn(&Element) -> f64| elements.iter().map(term).sum::<f64>();
    let norm_before = sum(|element| element.before.powi(2)).sqrt();
    let norm_after = sum(|element| element.after.powi(2)).sqrt();
    let rel_l2 = sum(|element| (element.after - element.before).powi(2)).sqrt() / norm_before;
    let cosine = sum(|element| element.before * element.after) / norm_before / norm_after;
    let changed_fraction = sum(|element| f64::from(element.before != element.after)) / LEN as f64;
    let is_close = |element: &Element| match (limits.atol, limits.rtol) {
        (Some(atol), Some(rtol)) => {
            (element.after - element.before).abs() <= atol + rtol * element.before.abs()
        }
        _ => true,
    };

    elements.iter().all(is_close)
        && limits.max_rel_l2.is_none_or(|limit| rel_l2 <= limit)
        && limits.min_cosine.is_none_or(|limit| cosine >= limit)
        && limits
            .max_changed_fraction
            .is_none_or(|limit| changed_fraction <= limit)
}
