use fastrand::Rng;

use super::*;
use crate::catalog::Dtype;
use crate::view;

fn rearrange(pattern: &str, sizes: &[(&str, u64)]) -> Result<Rearrange> {
    let sizes = sizes.iter().map(|&(name, size)| (name.to_owned(), size));
    Rearrange::new(pattern, &sizes.collect())
}

/// One side of a pattern, as the numbers of the axes in each group.
struct Side(Vec<Vec<usize>>);

impl Side {
    /// Groups of any size, empty ones too.
    fn random(rng: &mut Rng, order: &[usize]) -> Self {
        let mut groups = vec![Vec::new()];
        for &axis in order {
            while rng.bool() {
                groups.push(Vec::new());
            }
            groups.last_mut().unwrap().push(axis);
        }
        Self(groups)
    }

    fn text(&self) -> String {
        let mut text = String::new();
        for group in &self.0 {
            let names: Vec<String> = group.iter().map(|axis| format!("x{axis}")).collect();
            text += &match &names[..] {
                [] => "1 ".to_owned(),
                [name] => format!("{name} "),
                _ => format!("({}) ", names.join(" ")),
            };
        }
        text
    }

    fn shape(&self, lengths: &[u64]) -> Vec<u64> {
        let length = |group: &Vec<usize>| group.iter().map(|&axis| lengths[axis]).product();
        self.0.iter().map(length).collect()
    }

    /// The row-major position of the element that has this index along each axis.
    fn position(&self, lengths: &[u64], index: &[u64]) -> usize {
        let mut position = 0;
        for &axis in self.0.iter().flatten() {
            position = position * lengths[axis] + index[axis];
        }
        position as usize
    }
}

#[test]
fn any_pattern_moves_each_element_as_indexing_does() {
    let rng = &mut Rng::with_seed(0);
    for _ in 0..500 {
        let lengths: Vec<u64> = (0..rng.usize(1..=5)).map(|_| rng.u64(1..=5)).collect();
        let mut order: Vec<usize> = (0..lengths.len()).collect();
        let input = Side::random(rng, &order);
        rng.shuffle(&mut order);
        let output = Side::random(rng, &order);
        let pattern = format!("{}-> {}", input.text(), output.text());
        let mut sizes = BTreeMap::new();
        for group in input.0.iter().filter(|group| !group.is_empty()) {
            let inferred = group[rng.usize(..group.len())];
            for &axis in group.iter().filter(|&&axis| axis != inferred) {
                sizes.insert(format!("x{axis}"), lengths[axis]);
            }
        }

        let count: u64 = lengths.iter().product();
        let mut expected = vec![0; count as usize];
        for mut number in 0..count {
            let mut index = Vec::new();
            for len in &lengths {
                index.push(number % len);
                number /= len;
            }
            expected[output.position(&lengths, &index)] = input.position(&lengths, &index) as u32;
        }

        let rearrange = Rearrange::new(&pattern, &sizes).unwrap();
        let fitted = rearrange.fit(&input.shape(&lengths)).unwrap();
        let positions: Vec<u32> = (0..count as u32).collect();
        let values = fitted.apply(view::of(Dtype::U32, &positions));
        assert_eq!(fitted.shape, output.shape(&lengths), "{pattern}");
        let found = values.take(0, count as usize).unwrap();
        assert_eq!(found.cast::<u32>(), expected, "{pattern} {lengths:?}");
    }
}

#[test]
fn an_ellipsis_stands_for_any_number_of_axes() {
    let shape_of =
        |pattern, shape: &[u64]| rearrange(pattern, &[]).unwrap().fit(shape).unwrap().shape;

    assert_eq!(shape_of("... a b -> ... b a", &[2, 3, 4, 5]), [2, 3, 5, 4]);
    assert_eq!(shape_of("... a b -> ... b a", &[4, 5]), [5, 4]);
    assert_eq!(shape_of("a ... -> (...) a", &[2, 3, 4]), [12, 2]);
    assert_eq!(shape_of(" -> 1", &[]), [1]);
    assert_eq!(shape_of("a b -> b a", &[0, 3]), [3, 0]);
}

#[test]
fn a_pattern_that_would_drop_or_repeat_elements_is_refused() {
    let cases = [
        ("a b -> a", "b is dropped"),
        ("a -> a b", "b is not on the left"),
        ("a a -> a", "twice"),
        ("a ... -> a", "... is dropped"),
        ("(a ...) -> a ...", "in brackets"),
        ("(a 2) -> a", "2 needs a name"),
        ("((a)) -> a", "out of place"),
        ("(a -> a", "never closed"),
        ("a b", "no ->"),
    ];
    for (pattern, fault) in cases {
        let message = rearrange(pattern, &[]).unwrap_err().to_string();
        assert!(message.contains(fault), "{message}");
    }
    assert!(rearrange("a -> a", &[("b", 1)]).is_err());
    assert!(rearrange("a -> a", &[("a", 0)]).is_err());
}

#[test]
fn a_shape_that_does_not_fit_is_refused() {
    let fault = |pattern, sizes: &[(&str, u64)]| {
        let fitted = rearrange(pattern, sizes).unwrap().fit(&[12, 4]);
        fitted.err().unwrap().to_string()
    };

    assert!(fault("a -> a", &[]).contains("[12, 4]: its left side has 1 axes, not 2"));
    assert!(fault("(a b) c -> a b c", &[]).contains("all of (a b) but one"));
    assert!(fault("(a b) c -> a b c", &[("a", 5)]).contains("no multiple of 5"));
    assert!(fault("a b -> a b", &[("b", 2)]).contains("length 2, not 4"));
    assert!(fault("a 1 -> a", &[]).contains("length 1, not 4"));
    assert!(fault("(a b) c -> a b c", &[("a", 1 << 40), ("b", 1 << 40)]).contains("overflow"));
}
