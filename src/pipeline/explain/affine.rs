//! `scaled` and `shifted`: AFTER is k·BEFORE, or BEFORE + c, up to the rounding of its dtype.
//!
//! Each element allows an interval of constants: those that round to what was stored. The cause
//! holds if all the intervals share a point, so one stray element rules it out.

use serde_json::json;

use super::changed_pair::{ChangedPair, Detection};
use super::factors::{Roundings, clear_factor, is_decay};
use super::interval::Interval;
use crate::error::Result;
use crate::kernel::FloatFormat;
use crate::result::Finding;

/// A few values fit some constant by chance, and so do a few that moved by one step. The coarser
/// the dtype, the more changed values it takes to rule that out.
const MIN_CHANGED: u64 = 3;
const MIN_CHANGED_IF_NARROW: u64 = 8;
/// A factor or an offset moves nearly every element: at least this many tenths of them.
const MIN_CHANGED_TENTHS: u64 = 9;
/// A factor close to 1 is lost in the rounding of most elements, so this many are enough for it too.
const ENOUGH_FOR_A_FACTOR: u64 = 1000;

pub(super) fn detect(pair: &ChangedPair) -> Result<Detection> {
    let Some(format) = pair.rounding() else {
        return Ok(Detection::RuledOut);
    };
    let min_changed = if format.is_narrower_than_f32() {
        MIN_CHANGED_IF_NARROW
    } else {
        MIN_CHANGED
    };
    if pair.delta.changed < min_changed {
        return Ok(Detection::RuledOut);
    }

    // Either side may be the one that was computed from the other, and rounded.
    let mut fits = find_fits(pair, Direction::Forward, format)?;
    if fits.is_empty()
        && let Some(format) = FloatFormat::of(&pair.before.dtype)
    {
        fits = find_fits(pair, Direction::Backward, format)?;
    }
    if fits.is_empty() {
        fits.extend(many_steps_of_decay(pair)?);
    }
    match fits.as_slice() {
        [fit] => Ok(Detection::Found(fit.finding())),
        // Where both fit, as for a constant tensor, neither is known.
        _ => Ok(Detection::RuledOut),
    }
}

/// A factor that was applied a little at a time, and rounded each time, fits less exactly.
fn many_steps_of_decay(pair: &ChangedPair) -> Result<Option<Fit>> {
    let Some(roundings) = Roundings::of(pair) else {
        return Ok(None);
    };
    if !Operation::Scale.moved_enough(pair) {
        return Ok(None);
    }
    let mut factors = Interval::ALL;
    pair.all(|values| {
        factors = roundings.narrow(factors, values.before, values.after);
        !factors.is_empty() && factors.low < 1.0
    })?;
    if !clear_factor(factors).is_some_and(is_decay) {
        return Ok(None);
    }
    Ok(factors.shortest_decimal().map(|constant| Fit {
        operation: Operation::Scale,
        constant,
    }))
}

/// Which side is taken to be computed from the other.
#[derive(Clone, Copy, PartialEq)]
enum Direction {
    /// AFTER from BEFORE.
    Forward,
    Backward,
}

#[derive(Clone, Copy)]
enum Operation {
    Scale,
    Shift,
}

/// An operation that turns BEFORE into AFTER, with its factor or offset.
struct Fit {
    operation: Operation,
    constant: f64,
}

/// The operations that fit, if the side that `direction` computes was rounded to `format`.
fn find_fits(pair: &ChangedPair, direction: Direction, format: FloatFormat) -> Result<Vec<Fit>> {
    let mut fits = Vec::new();
    for operation in [Operation::Scale, Operation::Shift] {
        if !operation.moved_enough(pair) {
            continue;
        }
        let mut constants = shared_constants(pair, operation, direction, format)?;
        if direction == Direction::Backward {
            constants = operation.invert(constants);
        }
        if constants.contains(operation.identity()) {
            continue;
        }
        if let Some(constant) = constants.shortest_decimal() {
            fits.push(Fit {
                operation,
                constant,
            });
        }
    }
    Ok(fits)
}

/// The constants that every element allows.
fn shared_constants(
    pair: &ChangedPair,
    operation: Operation,
    direction: Direction,
    format: FloatFormat,
) -> Result<Interval> {
    let mut shared = Interval::ALL;
    pair.all(|values| {
        let (sources, results) = match direction {
            Direction::Forward => (values.before, values.after),
            Direction::Backward => (values.after, values.before),
        };
        for (&source, &result) in sources.iter().zip(results) {
            if source.is_finite() {
                let exact_results = before_rounding(result, source, format);
                shared = shared.intersect(operation.constants(source, exact_results));
            }
        }
        !shared.is_empty()
    })?;
    Ok(shared)
}

/// What a `result` that was computed from `source` may have been before it was rounded to `format`.
fn before_rounding(result: f64, source: f64, format: FloatFormat) -> Interval {
    let slack = if format.is_narrower_than_f32() {
        // Narrow dtypes are computed in `f32`, and so rounded twice.
        FloatFormat::F32.spacing(result)
    } else {
        // Room for the rounding of our own division or subtraction.
        result.abs().max(source.abs()) * 4.0 * f64::EPSILON
    };
    let error = format.spacing(result) / 2.0 + slack;
    Interval {
        low: result - error,
        high: result + error,
    }
}

impl Operation {
    /// The constant that changes nothing.
    fn identity(self) -> f64 {
        match self {
            Self::Scale => 1.0,
            Self::Shift => 0.0,
        }
    }

    fn moved_enough(self, pair: &ChangedPair) -> bool {
        let changed = pair.delta.changed;
        match self {
            Self::Scale => {
                let zeros = pair.before.stats.as_ref().map_or(0, |stats| stats.zeros);
                let movable = pair.delta.compared.saturating_sub(zeros);
                changed >= (movable * MIN_CHANGED_TENTHS / 10).min(ENOUGH_FOR_A_FACTOR)
            }
            Self::Shift => changed * 10 >= pair.delta.compared * MIN_CHANGED_TENTHS,
        }
    }

    /// The constants that take `source` into `results`.
    fn constants(self, source: f64, results: Interval) -> Interval {
        let Interval { low, high } = results;
        match self {
            Self::Shift => Interval {
                low: low - source,
                high: high - source,
            },
            Self::Scale if source > 0.0 => Interval {
                low: low / source,
                high: high / source,
            },
            Self::Scale if source < 0.0 => Interval {
                low: high / source,
                high: low / source,
            },
            // Any factor takes zero to zero, and none takes it elsewhere.
            Self::Scale if results.contains(0.0) => Interval::ALL,
            Self::Scale => Interval::EMPTY,
        }
    }

    /// The constants that undo these.
    fn invert(self, constants: Interval) -> Interval {
        let Interval { low, high } = constants;
        match self {
            Self::Shift => Interval {
                low: -high,
                high: -low,
            },
            Self::Scale if !constants.is_empty() && low * high > 0.0 => Interval {
                low: 1.0 / high,
                high: 1.0 / low,
            },
            Self::Scale => Interval::EMPTY,
        }
    }
}

impl Fit {
    fn finding(&self) -> Finding {
        let constant = self.constant;
        match self.operation {
            Operation::Scale => {
                let cause = if is_decay(constant) {
                    "weight decay with no gradient"
                } else if constant == -1.0 {
                    "another sign convention"
                } else {
                    "a scale that only one side has applied"
                };
                let message = format!("AFTER is BEFORE times {constant:?}; likely {cause}");
                Finding::new("scaled", message, json!({"factor": constant}))
            }
            Operation::Shift => {
                let cause = if constant.abs() == 1.0 {
                    "; likely a norm's +1 that only one side has folded in"
                } else {
                    ""
                };
                let message = format!("AFTER is BEFORE plus {constant:?}{cause}");
                Finding::new("shifted", message, json!({"offset": constant}))
            }
        }
    }
}
