//! The seeded generator and mutator behind every property test.
//!
//! Runs repeat exactly. `DEPSILO_FUZZ_SEED` picks another sequence, and `DEPSILO_FUZZ_ROUNDS` multiplies every test's
//! number of rounds.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// Text that parsers tend to trip over.
const TROUBLE: &[&str] = &[
    "\0",
    "\n",
    "\r\n",
    "\t",
    " ",
    "\"",
    "'",
    "\\",
    "/",
    "..",
    ".",
    "-",
    "_",
    "+",
    "~",
    ":",
    "@",
    "#",
    "%",
    "%2f",
    "=",
    ",",
    "&",
    "<",
    ">",
    "[",
    "]",
    "{",
    "}",
    "(",
    ")",
    "0",
    "-1",
    "18446744073709551616",
    "é",
    "İ",
    "🦀",
    "\u{feff}",
];

/// Calls `check` with each seed, then with `base_rounds` mutants of them. A failure prints the input that caused it.
pub fn mutations(seeds: &[impl AsRef<[u8]>], base_rounds: usize, mut check: impl FnMut(&[u8])) {
    let mut rng = Rng::new();
    let mutants = (0..rounds(base_rounds)).map(|_| {
        let mut input = rng.pick(seeds).as_ref().to_vec();
        for _ in 0..=rng.below(3) {
            let donor = rng.pick(seeds).as_ref();
            rng.mutate(&mut input, donor);
        }
        input
    });
    for input in seeds.iter().map(|seed| seed.as_ref().to_vec()).chain(mutants) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| check(&input))) {
            eprintln!("DEPSILO_FUZZ_SEED={} failed on b\"{}\"", seed(), input.escape_ascii());
            resume_unwind(panic);
        }
    }
}

/// [`mutations`] for code that takes text.
pub fn text_mutations(seeds: &[impl AsRef<[u8]>], base_rounds: usize, mut check: impl FnMut(&str)) {
    mutations(seeds, base_rounds, |bytes| check(&String::from_utf8_lossy(bytes)));
}

/// How many rounds a test with its own loop should run.
pub fn rounds(base: usize) -> usize {
    base * setting("DEPSILO_FUZZ_ROUNDS") as usize
}

fn seed() -> u64 {
    setting("DEPSILO_FUZZ_SEED")
}

fn setting(name: &str) -> u64 {
    std::env::var(name).map_or(1, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

/// SplitMix64.
pub struct Rng(u64);

impl Rng {
    pub fn new() -> Rng {
        Rng(seed())
    }

    pub fn next_u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// A number in `0..bound`, which must not be empty.
    pub fn below(&mut self, bound: usize) -> usize {
        (self.next_u64() % bound as u64) as usize
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    fn mutate(&mut self, input: &mut Vec<u8>, donor: &[u8]) {
        let span = self.span(input.len());
        let point = span.start..span.start;
        let (place, replacement) = match self.below(8) {
            0 => (span, Vec::new()),
            1 => (span.start..input.len(), Vec::new()),
            2 => (point, input[span].repeat(1 + self.below(4))),
            3 => (span.start..input.len().min(span.start + 1), vec![self.next_u64() as u8]),
            4 => (point, self.pick(TROUBLE).as_bytes().to_vec()),
            5 => (span, self.pick(TROUBLE).as_bytes().to_vec()),
            6 => (point, donor[self.span(donor.len())].to_vec()),
            _ => (span, donor[self.span(donor.len())].to_vec()),
        };
        input.splice(place, replacement);
    }

    /// Mostly short, so that a mutant stays close enough to its seed to get deep into a parser.
    fn span(&mut self, length: usize) -> std::ops::Range<usize> {
        let start = self.below(length + 1);
        let longest = *self.pick(&[1, 4, 16, 128]);
        start..length.min(start + 1 + self.below(longest))
    }
}
