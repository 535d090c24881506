use bytemuck::cast_slice;
use fastrand::Rng;

use super::*;
use crate::catalog::Dtype;

const TOP: usize = 4;

/// Small whole numbers, so that every sum is exact and ties are common.
struct Case {
    shape: Vec<u64>,
    cut: Cut,
    before: Vec<f32>,
    after: Vec<f32>,
}

impl Case {
    fn random(rng: &mut Rng) -> Self {
        let shape: Vec<u64> = (0..rng.usize(1..4)).map(|_| rng.u64(1..13)).collect();
        let axis = rng.usize(..shape.len());
        let divisors: Vec<u64> = (1..=shape[axis])
            .filter(|&count| shape[axis].is_multiple_of(count))
            .collect();
        let cut = Cut::new(&shape, axis, rng.choice(divisors).unwrap());
        let before: Vec<f32> = (0..shape.iter().product())
            .map(|_: u64| rng.i8(-9..9).into())
            .collect();
        let nudge = |value: &f32| value + rng.choice([0.0, 0.0, 0.0, 1.0, -2.0]).unwrap();
        let after = before.iter().map(nudge).collect();
        Self {
            shape,
            cut,
            before,
            after,
        }
    }

    /// Gives each of some random parts a lens of its own, and merges those.
    fn look(&self, rng: &mut Rng) -> Sightings {
        let focus = Focus {
            top: TOP,
            cuts: vec![self.cut],
        };
        let elements = |values| Elements {
            dtype: &Dtype::F32,
            bytes: cast_slice(values),
        };
        let mut whole = Lens::new(&focus);
        let mut start = 0;
        while start < self.before.len() {
            let end = (start + rng.usize(1..40)).min(self.before.len());
            let mut part = Lens::new(&focus);
            part.add(
                elements(&self.before[start..end]),
                elements(&self.after[start..end]),
                start as u64,
            );
            whole.merge(&part);
            start = end;
        }
        whole.finish()
    }

    fn distances(&self) -> Vec<f64> {
        let sides = self.before.iter().zip(&self.after);
        sides
            .map(|(before, after)| f64::from(after - before).abs())
            .collect()
    }

    fn squares_by_slice(&self) -> Vec<f64> {
        let len = self.shape[self.cut.axis];
        let stride: u64 = self.shape[self.cut.axis + 1..].iter().product();
        let mut squares = vec![0.0; self.cut.count as usize];
        for (position, distance) in (0..).zip(self.distances()) {
            let coordinate = position / stride % len;
            squares[(coordinate / (len / self.cut.count)) as usize] += distance * distance;
        }
        squares
    }
}

/// The indices of the sizes that are not 0, the greatest first.
fn ranked(sizes: &[f64]) -> Vec<u64> {
    let mut indices: Vec<usize> = (0..sizes.len())
        .filter(|&index| sizes[index] > 0.0)
        .collect();
    indices.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
    indices.into_iter().map(|index| index as u64).collect()
}

#[test]
fn merged_parts_rank_as_a_sort_of_the_whole_does() {
    for seed in 0..300 {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let case = Case::random(rng);
        let seen = case.look(rng);

        let positions: Vec<u64> = seen
            .largest
            .iter()
            .map(|element| element.position)
            .collect();
        let expected = ranked(&case.distances());
        assert_eq!(positions, expected[..expected.len().min(TOP)]);

        let squares = case.squares_by_slice();
        let expected = ranked(&squares);
        let slices = &seen.slices[0];
        let indices: Vec<u64> = slices.top.iter().map(|slice| slice.index).collect();
        assert_eq!(indices, expected[..expected.len().min(TOP)]);
        assert_eq!(slices.changed, expected.len() as u64);
        for slice in &slices.top {
            assert_eq!(slice.squares, squares[slice.index as usize]);
        }
    }
}
