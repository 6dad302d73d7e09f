//! Stable sorting that is compiled once. The standard library's adds 5 kB to the binary at every place that sorts.

use std::cmp::Ordering;

/// The slice's `sort`, `sort_by` and `sort_by_key`.
pub trait Arrange<T> {
    fn arrange_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    fn arrange_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.arrange_by(|a, b| key(a).cmp(&key(b)));
    }

    fn arrange(&mut self)
    where
        T: Ord,
    {
        self.arrange_by(T::cmp);
    }
}

impl<T> Arrange<T> for [T] {
    fn arrange_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        for (place, other) in swaps(self.len(), &|a, b| compare(&self[a], &self[b])).into_iter().enumerate() {
            self.swap(place, other);
        }
    }
}

/// For each place in turn, the place to swap it with.
#[inline(never)]
fn swaps(length: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    if length < 2 {
        return Vec::new();
    }
    let mut order: Vec<usize> = (0..length).collect();
    order.sort_by(|a, b| compare(*a, *b));
    let mut item_at: Vec<usize> = (0..length).collect();
    let mut place_of = item_at.clone();
    let swap = |(place, item): (usize, usize)| {
        let (other, displaced) = (place_of[item], item_at[place]);
        (item_at[other], place_of[displaced]) = (displaced, other);
        other
    };
    order.into_iter().enumerate().map(swap).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_standard_stable_sort() {
        crate::fuzz::mutations(&["", "a", "the quick brown fox jumps over the lazy dog"], 500, |bytes| {
            let (mut ours, mut standard) = (bytes.to_vec(), bytes.to_vec());
            ours.arrange_by_key(|byte| byte % 7);
            standard.sort_by_key(|byte| byte % 7);
            assert_eq!(ours, standard);
        });
    }
}
